//! Drafts of JSON bodies.

use serde_json::{Map, Value as Json, json};

use super::draft::{DEEPEST, Draft, MOST_STEPS, Slot};

pub fn of_schema(schema: &Json) -> Draft {
    let mut writer = Writer { root: schema, draft: Draft::default(), steps: 0 };
    writer.write(schema, 0);
    writer.draft
}

/// An object with each field that the expressions name as `.body.a.b`.
pub fn of_keys<'a>(expressions: impl Iterator<Item = &'a str>) -> Draft {
    let mut schema = json!({"type": "object"});
    for rest in expressions.flat_map(|expression| expression.split(".body.").skip(1)) {
        let path = rest.split(|next: char| !next.is_alphanumeric() && next != '_' && next != '.').next();
        let names = path.unwrap_or_default().split('.').filter(|name| !name.is_empty());
        names.take(DEEPEST).fold(&mut schema, |outer, name| &mut outer["properties"][name]);
    }
    of_schema(&schema)
}

struct Writer<'a> {
    root: &'a Json,
    draft: Draft,
    steps: usize,
}

impl<'a> Writer<'a> {
    /// The keywords of the schema, of those that it refers to or combines, and of its first alternative.
    fn gather(&mut self, schema: &'a Json, into: &mut Vec<&'a Map<String, Json>>, depth: usize) {
        self.steps += 1;
        let Some(keywords) = schema.as_object().filter(|_| depth < DEEPEST && self.steps < MOST_STEPS) else { return };
        into.push(keywords);
        let root = self.root;
        let target = schema["$ref"].as_str().and_then(|place| root.pointer(place.strip_prefix('#')?));
        let all = schema["allOf"].as_array().into_iter().flatten();
        for other in target.into_iter().chain(all).chain([&schema["oneOf"][0], &schema["anyOf"][0]]) {
            if !other.is_null() {
                self.gather(other, into, depth + 1);
            }
        }
    }

    fn write(&mut self, schema: &'a Json, depth: usize) {
        let mut all = Vec::new();
        self.gather(schema, &mut all, 0);
        let get = |keyword: &str| all.iter().find_map(|keywords| keywords.get(keyword));
        let first = |keyword: &str| get(keyword).and_then(|list| list.get(0));
        let kind = first("type").or(get("type")).and_then(Json::as_str);
        let given = get("const").or(first("examples")).or(get("default")).or(first("enum"));
        let properties = all.iter().filter_map(|keywords| keywords.get("properties")?.as_object()).flatten();
        let mut fields = Vec::from_iter(properties.filter(|_| depth < DEEPEST));
        fields.sort_by_key(|(name, _)| *name);
        fields.dedup_by_key(|(name, _)| *name);
        if kind == Some("object") || !fields.is_empty() {
            self.draft.text += "{";
            for (at, (name, field)) in fields.iter().enumerate() {
                let (comma, name) = (if at > 0 { "," } else { "" }, Json::from(name.as_str()));
                self.draft.text += &format!("{comma}\n{}{name}: ", "  ".repeat(depth + 1));
                self.write(field, depth + 1);
            }
            self.draft.text += &if fields.is_empty() { "}".to_owned() } else { format!("\n{}}}", "  ".repeat(depth)) };
        } else if kind == Some("array") {
            self.draft.text += "[";
            if let Some(item) = get("items").filter(|_| depth < DEEPEST) {
                self.write(item, depth + 1);
            }
            self.draft.text += "]";
        } else {
            let example = given.cloned().unwrap_or_else(|| match (kind, get("format").and_then(Json::as_str)) {
                (Some("number" | "integer"), _) => get("minimum").cloned().unwrap_or_else(|| {
                    json!(get("exclusiveMinimum").and_then(Json::as_i64).map_or(1, |least| least.saturating_add(1)))
                }),
                (Some("boolean"), _) => json!(false),
                (Some("null"), _) => Json::Null,
                (_, Some("date")) => json!("2030-01-31"),
                (_, Some("date-time")) => json!("2030-01-31T12:00:00Z"),
                (_, Some("email")) => json!("name@example.com"),
                _ => json!("text"),
            });
            let mark = self.draft.next_mark();
            let mark = if example.is_string() { format!("\"{mark}\"") } else { mark };
            self.draft.text += &mark;
            self.draft.values.push(Slot { mark, example: example.to_string() });
        }
    }
}
