{{/*
Helm checks `config` against values.schema.json, but `configFile` is only a string to it. This checks a parsed value
against files/config.schema.json, and gives one line for each mistake: (list VALUE SCHEMA PATH)

It knows the keywords that the config's schema uses, and a test fails if the schema gains another. As in podsmith, a key
whose value is null counts as absent.
*/}}
{{- define "podsmith.schemaErrors" -}}
{{- $value := index . 0 }}
{{- $schema := index . 1 }}
{{- $path := index . 2 }}
{{- $kind := kindOf $value }}
{{- $type := get (dict "map" "object" "slice" "array" "string" "string" "bool" "boolean" "invalid" "null") $kind | default "number" }}
{{- $types := $schema.type | default list }}
{{- if kindIs "string" $types }}{{ $types = list $types }}{{ end }}
{{- $isInteger := false }}
{{- if eq $type "number" }}{{ $isInteger = eq (floor $value) (float64 $value) }}{{ end }}
{{- $choices := concat ($schema.enum | default list) (ternary (list $schema.const) list (hasKey $schema "const")) }}

{{- if and $types (not (has $type $types)) (not (and $isInteger (has "integer" $types))) }}
  {{- printf "%s: found %s; write a value of type %s\n" $path (toJson $value | trunc 60) (without $types "null" | join " or ") }}
{{- else if and $choices (not (has $value $choices)) }}
  {{- printf "%s: unknown value %s; use one of: %s\n" $path (toJson $value | trunc 60) (compact $choices | join ", ") }}
{{- else if eq $type "number" }}
  {{- if hasKey $schema "minimum" }}
    {{- if lt (float64 $value) (float64 $schema.minimum) }}
      {{- printf "%s: found %v; write %v or more\n" $path $value $schema.minimum }}
    {{- end }}
  {{- end }}
{{- else if and (eq $type "array") (kindIs "map" $schema.items) }}
  {{- range $index, $item := $value }}
    {{- include "podsmith.schemaErrors" (list $item $schema.items (printf "%s[%d]" $path $index)) }}
  {{- end }}
{{- else if eq $type "object" }}
  {{- $properties := $schema.properties | default dict }}
  {{- range $schema.required }}
    {{- if not (hasKey $value .) }}{{ printf "%s.%s: it is missing; add it\n" $path . }}{{ end }}
  {{- end }}
  {{- range $key, $child := $value }}
    {{- $childSchema := ternary (get $properties $key) $schema.additionalProperties (hasKey $properties $key) }}
    {{- if eq (toString (kindIs "bool" $childSchema | ternary $childSchema "")) "false" }}
      {{- printf "%s.%s: unknown key; use one of: %s\n" $path $key (keys $properties | sortAlpha | join ", ") }}
    {{- else if and (kindIs "map" $childSchema) (not (kindIs "invalid" $child)) }}
      {{- include "podsmith.schemaErrors" (list $child $childSchema (printf "%s.%s" $path $key)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* The branches of each oneOf exclude one another, so it can be read as anyOf. */}}
{{- with $schema.oneOf | default $schema.anyOf }}
  {{- $errors := list }}
  {{- $constants := list }}
  {{- range . }}
    {{- $errors = append $errors (include "podsmith.schemaErrors" (list $value . $path)) }}
    {{- $constants = append $constants .const }}
  {{- end }}
  {{- if has "" $errors }}
  {{- else if compact $constants }}
    {{- include "podsmith.schemaErrors" (list $value (dict "enum" $constants) $path) }}
  {{- else }}
    {{- first $errors }}
  {{- end }}
{{- end }}
{{- end }}
