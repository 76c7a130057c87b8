//! The reference pages follow from the code. `make generate` writes them.

use podsmith_api::json::items;
use podsmith_testbed::hold;
use serde_json::Value;

const NOTICE: &str = "<!-- Written by `make generate`. Do not edit. -->";

#[test]
fn the_generated_command_line_reference_is_current() {
    let mut podsmith = podsmith::cli::command(&podsmith::plugins::all()).term_width(100);
    podsmith.build();
    let mut page = format!("{NOTICE}\n\n# Command line\n\n{}", help(&mut podsmith));
    for command in podsmith.get_subcommands_mut().filter(|command| command.get_name() != "help") {
        page += &format!("\n## {}\n\n", command.get_name());
        page += &help(command);
    }
    hold("docs/cli.md", &page);
}

fn help(command: &mut clap::Command) -> String {
    let text = command.render_help().to_string();
    format!("```text\n{}\n```\n", text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

#[test]
fn the_generated_configuration_reference_is_current() {
    let mut schema = podsmith::plugins::all().schema();
    let plugins = schema["properties"]["plugins"]["properties"].take();
    let mut page = format!(
        "{NOTICE}\n\n# Configuration keys\n\n[Configuration](configuration.md) says where these go. \
         `NAME` stands for a name that you choose.\n\n{}",
        table(&schema)
    );
    for (name, section) in plugins.as_object().unwrap() {
        page += &format!("\n## plugins.{name}\n\n{}", table(section));
    }
    hold("docs/configuration-keys.md", &page);
}

fn table(schema: &Value) -> String {
    let mut table = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    add_rows(schema, "", &mut table);
    table
}

fn add_rows(schema: &Value, prefix: &str, table: &mut String) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let key = format!("{prefix}{name}");
        let default = match &property["default"] {
            _ if items(&schema["required"]).iter().any(|required| required == name) => "required".to_owned(),
            Value::String(text) if text.is_empty() || text.contains('\n') => String::new(),
            plain @ (Value::String(_) | Value::Bool(_) | Value::Number(_)) => format!("`{plain}`").replace('"', ""),
            _ => String::new(),
        };
        let meaning = property["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
        *table += &format!("| `{key}` | {} | {default} | {meaning} |\n", type_of(property));
        if !is_selector(property) {
            add_rows(property, &format!("{key}."), table);
            add_rows(&property["additionalProperties"], &format!("{key}.NAME."), table);
            add_rows(&property["items"], &format!("{key}[]."), table);
        }
    }
}

fn is_selector(schema: &Value) -> bool {
    schema["properties"]["matchExpressions"].is_object()
}

fn type_of(schema: &Value) -> String {
    let branches = [&schema["oneOf"], &schema["anyOf"]].into_iter().flat_map(items);
    let choices = items(&schema["enum"]).iter().chain([&schema["const"]]).filter_map(Value::as_str);
    let mut names: Vec<_> = choices.map(|choice| format!("`{choice}`")).chain(branches.map(type_of)).collect();
    if names.is_empty() {
        let types = items(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str);
        names.extend(types.filter(|name| *name != "null").map(|name| match name {
            "object" if is_selector(schema) => "label selector".to_owned(),
            "object" => "map".to_owned(),
            "array" => "list".to_owned(),
            other => other.to_owned(),
        }));
    }
    names.retain(|name| !name.is_empty());
    names.join(" or ")
}
