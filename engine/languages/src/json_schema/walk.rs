//! Finds the schemas inside a JSON Schema, and tells them from its data and from the names of its properties.

use serde_json::{Map, Value as Json};

/// Keywords whose value is data, and those whose value has names of the user's as its keys.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];

/// Gives `change` the keywords of every schema, those inside another first.
pub fn each_schema(schema: &mut Json, change: &mut dyn FnMut(&mut Map<String, Json>)) {
    let keywords = match schema {
        Json::Array(schemas) => return schemas.iter_mut().for_each(|schema| each_schema(schema, change)),
        Json::Object(keywords) => keywords,
        _ => return,
    };
    for (keyword, value) in keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
        match value {
            Json::Object(named) if BY_NAME.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|schema| each_schema(schema, change));
            }
            other => each_schema(other, change),
        }
    }
    change(keywords);
}
