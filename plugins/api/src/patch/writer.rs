//! Writes operations as JSON, with jiter: it escapes a string many bytes at a time, where serde_json goes byte by byte.

use std::collections::TryReserveError;

use jiter::JsonWriter;
use serde_json::Value;

type WriteResult = Result<(), TryReserveError>;

pub(super) fn write_operation(out: &mut Vec<u8>, op: &str, pointer: &str, value: Option<&Value>) -> WriteResult {
    let mut json = JsonWriter::new(out);
    json.start_object()?;
    for (key, text) in [("op", op), ("path", pointer)] {
        json.write_key(key)?;
        json.write_str(text)?;
    }
    if let Some(value) = value {
        json.write_key("value")?;
        write_value(&mut json, value)?;
    }
    json.end_object()?;
    json.finish();
    Ok(())
}

fn write_value(json: &mut JsonWriter<'_>, value: &Value) -> WriteResult {
    match value {
        Value::Null => json.write_null(),
        Value::Bool(value) => json.write_bool(*value),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => json.write_i64(whole),
            None => json.write_raw(&number.to_string()),
        },
        Value::String(text) => json.write_str(text),
        Value::Array(items) => {
            json.start_array()?;
            items.iter().try_for_each(|item| write_value(json, item))?;
            json.end_array()
        }
        Value::Object(entries) => {
            json.start_object()?;
            for (key, value) in entries {
                json.write_key(key)?;
                write_value(json, value)?;
            }
            json.end_object()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_output_equals_serde_jsons() {
        let characters: Vec<_> = (0..0x100).filter_map(char::from_u32).map(|c| format!("a{c}")).collect();
        let value = json!({"a\"b": characters, "": [null, true, 1, -1.5, u64::MAX, 1e300, [], {}], "é": {"x": {}}});
        let mut written = b"[".to_vec();
        write_operation(&mut written, "add", "/a\"b", Some(&value)).unwrap();
        let expected = json!({"op": "add", "path": "/a\"b", "value": value});
        assert_eq!(String::from_utf8(written).unwrap(), format!("[{expected}"));
    }
}
