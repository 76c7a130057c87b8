-- An Argo CD health check that takes podsmith.dev/instances-status into account.
--
-- A script replaces Argo's built-in check for its kind and cannot call it, so this one judges the rollout too. Argo runs
-- it as Lua 5.1 without the string library, with the workload in the global `obj`.

-- selene: allow(undefined_variable)
local workload = obj
local metadata, spec, status = workload.metadata, workload.spec, workload.status or {}
local wanted = spec.replicas or 1
local is_observed = (status.observedGeneration or 0) >= (metadata.generation or 1)

local function condition(name)
  for _, candidate in ipairs(status.conditions or {}) do
    if candidate.type == name then
      return candidate
    end
  end
  return {}
end

-- Nothing if the count in the status has reached `needed`.
local function waiting_for(field, needed)
  local count = status[field] or 0
  if count < needed then
    return { status = "Progressing", message = field .. " is " .. count .. " of " .. needed }
  end
  return nil
end

local NOT_OBSERVED = { status = "Progressing", message = "The controller has not seen the last change" }

-- Each function returns nothing for a workload that has finished rolling out.
local rollout = {}

function rollout.Deployment()
  if spec.paused then
    return { status = "Suspended", message = "The Deployment is paused" }
  elseif not is_observed then
    return NOT_OBSERVED
  elseif condition("Progressing").reason == "ProgressDeadlineExceeded" then
    return { status = "Degraded", message = condition("Progressing").message }
  end
  return waiting_for("updatedReplicas", wanted)
    or waiting_for("updatedReplicas", status.replicas or 0)
    or waiting_for("availableReplicas", status.updatedReplicas or 0)
end

function rollout.ReplicaSet()
  if not is_observed then
    return NOT_OBSERVED
  elseif condition("ReplicaFailure").status == "True" then
    return { status = "Degraded", message = condition("ReplicaFailure").message }
  end
  return waiting_for("availableReplicas", wanted)
end

function rollout.StatefulSet()
  if not is_observed then
    return NOT_OBSERVED
  end
  local strategy = spec.updateStrategy or {}
  local held = strategy.type == "OnDelete" and wanted or (strategy.rollingUpdate or {}).partition or 0
  return waiting_for("readyReplicas", wanted) or waiting_for("updatedReplicas", wanted - held)
end

function rollout.Job()
  if condition("Failed").status == "True" then
    return { status = "Degraded", message = condition("Failed").message }
  elseif condition("Complete").status == "True" then
    return { status = "Healthy", message = "The Job is complete" }
  elseif condition("Suspended").status == "True" then
    return { status = "Suspended", message = "The Job is suspended" }
  end
  return { status = "Progressing", message = "The Job is running" }
end

local health = rollout[workload.kind]()
if health and health.status ~= "Progressing" then
  return health
end

-- A Deployment copies its annotations to its ReplicaSets, where they go stale.
local is_copy = workload.kind == "ReplicaSet" and metadata.ownerReferences ~= nil
local instances = not is_copy and (metadata.annotations or {})["podsmith.dev/instances-status"]
if instances == "Blocked" then
  return { status = "Degraded", message = "podsmith cannot update the instances; see the workload's events" }
elseif instances == "Updating" then
  return { status = "Progressing", message = "podsmith is updating the instances" }
end
return health or { status = "Healthy" }
