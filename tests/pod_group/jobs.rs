//! Jobs: waves, retries, suspension and the end.

use podsmith_api::json::items;
use podsmith_testbed::{PodState, consistently, eventually, name};
use serde_json::json;

use crate::bed::{A_WHILE, Bed, GROUP, VOLCANO_GROUP};
use crate::manifest::*;

fn end(bed: &Bed, pods: &[String], state: PodState) {
    for pod in pods {
        bed.mark_pod(pod, state);
    }
}

#[test]
fn the_last_wave_is_smaller_and_the_group_ends_with_the_job() {
    let bed = Bed::new("last-wave");
    let _scheduler = bed.gang_scheduler();
    bed.add(job("work", 4, 5));
    let first = bed.wait_for_unfinished("work", 4);
    bed.wait_for_minimums(&[4]);

    end(&bed, &first, PodState::Succeeded);
    let fifth = bed.wait_for_unfinished("work", 1);
    bed.wait_for_spec(json!({"minMember": 1, "minResources": {"cpu": "1"}}));
    eventually("the fifth pod runs", || PodState::of(&bed.get("Pod", &fifth[0])) == Some(PodState::Ready));

    end(&bed, &fifth, PodState::Succeeded);
    bed.wait_for_minimums(&[]);
    for reason in ["PodGroupCreated", "PodGroupResized", "PodGroupRemoved"] {
        bed.wait_for_event("Job", reason);
    }
}

#[test]
fn the_minimum_is_the_first_wave() {
    let bed = Bed::new("waves");
    bed.add(job("none-at-once", 0, 4));
    bed.add(job("suspended", 3, 3).spec(json!({"suspend": true})));
    bed.add(job("short", 4, 2));
    bed.add(job("queue", 4, None));
    bed.wait_for_minimums(&[2, 4]);
    bed.keeps_minimums(&[2, 4]);

    bed.patch("Job", "none-at-once", &json!({"spec": {"parallelism": 1}}));
    bed.patch("Job", "suspended", &json!({"spec": {"suspend": false}}));
    bed.wait_for_minimums(&[1, 2, 3, 4]);
    bed.patch("Job", "suspended", &json!({"spec": {"suspend": true}}));
    bed.wait_for_minimums(&[1, 2, 4]);

    // Without `completions`, a success means that no pod is replaced.
    end(&bed, &bed.wait_for_unfinished("queue", 4)[..1], PodState::Succeeded);
    bed.wait_for_minimums(&[1, 2, 3]);
}

#[test]
fn a_retry_after_a_success_runs() {
    let bed = Bed::new("retry");
    let _scheduler = bed.gang_scheduler();
    bed.add(job("work", 3, 3));
    let pods = bed.wait_for_unfinished("work", 3);
    end(&bed, &pods[..1], PodState::Succeeded);
    end(&bed, &pods[1..2], PodState::Failed);
    let retry = bed.wait_for_unfinished("work", 2).into_iter().find(|pod| !pods.contains(pod)).expect("a retry");
    eventually("the retry runs", || PodState::of(&bed.get("Pod", &retry)) == Some(PodState::Ready));
    bed.wait_for_minimums(&[2]);
}

#[test]
fn an_index_that_has_failed_for_good_is_not_waited_for() {
    let bed = Bed::new("indexes");
    bed.add(job("work", 4, 4).spec(json!({"completionMode": "Indexed", "backoffLimitPerIndex": 0})));
    let pods = bed.wait_for_unfinished("work", 4);
    bed.wait_for_minimums(&[4]);
    end(&bed, &pods[..3], PodState::Failed);
    bed.wait_for_minimums(&[1]);
}

#[test]
fn a_failed_job_loses_its_group() {
    let bed = Bed::new("failed");
    bed.add(job("work", 2, 2).spec(json!({"backoffLimit": 0})));
    bed.wait_for_minimums(&[2]);
    end(&bed, &bed.wait_for_unfinished("work", 2)[..1], PodState::Failed);
    bed.wait_for_minimums(&[]);
}

#[test]
fn each_run_of_a_cron_job_is_a_gang() {
    let bed = Bed::new("cron");
    let spec = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job("work", 4, 4).0["spec"]}});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec});
    bed.add(Manifest(cron_job).annotation(MIN_MEMBERS, "3"));
    for run in ["first", "second"] {
        bed.kubectl(&["create", "job", run, "--from=cronjob/nightly"], "").success();
    }
    bed.wait_for_minimums(&[3, 3]);
}

#[test]
fn volcano_counts_succeeded_pods_for_as_long_as_they_exist() {
    let bed = Bed::new("volcano-job");
    bed.add(job("work", 4, 5).all_on(VOLCANO));
    let first = bed.wait_for_unfinished("work", 4);
    end(&bed, &first, PodState::Succeeded);
    bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "1"}, "queue": "default"}));

    eventually("the Job has counted them", || bed.get("Job", "work")["status"]["succeeded"] == 4);
    for pod in &first[1..] {
        bed.delete("Pod", pod);
    }
    bed.wait_for_minimums(&[2]);
    end(&bed, &bed.wait_for_unfinished("work", 1), PodState::Succeeded);
    eventually("the queue is released", || bed.list(VOLCANO_GROUP, "").is_empty());
}

#[test]
fn a_group_that_fluence_deletes_as_finished_comes_back_only_for_a_new_pod() {
    let bed = Bed::new("fluence-job");
    bed.add(job("work", 2, 3).scheduler(FLUENCE));
    let first = bed.wait_for_unfinished("work", 2);
    let group = bed.wait_for_minimums(&[2]).remove(0);
    let stays_away = || {
        bed.delete(GROUP, name(&group));
        consistently(A_WHILE, "the group stays deleted", || bed.groups().is_empty());
    };

    end(&bed, &first, PodState::Succeeded);
    let last = bed.wait_for_unfinished("work", 1);
    bed.wait_for_minimums(&[1]);
    end(&bed, &last, PodState::Ready);
    bed.annotate("Job", "work", "podsmith.dev/schedule-timeout-seconds", "30");
    bed.wait_for_event("Job", "PodGroupUpdated");
    stays_away();

    end(&bed, &last, PodState::Failed);
    let retry = bed.get("Pod", &bed.wait_for_unfinished("work", 1)[0]);
    assert_eq!(retry["metadata"]["labels"][SIZE_LABEL], "1");
    assert_eq!(items(&bed.wait_for_minimums(&[1])[0]["metadata"]["ownerReferences"]).len(), 1);
    stays_away();
}
