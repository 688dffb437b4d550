//! Rows and parameters as XML: an element for each column, with or without an element around each row.

use baton_model::{
    json,
    soap::shape::{Content, Item, MessageShape},
    wsdl::{DataType, Schemas},
};
use baton_xml::{BuildError, Builder, Node, QName, XSI_NAMESPACE};
use jaq_json::Val;

use crate::bpel::compile::content_model::{children, qualified_name};

/// How the result of a statement without rows begins.
const COUNT: &str = "rowCount";

pub struct Column {
    pub element: QName,
    /// Its name in the database.
    pub name: String,
    pub declaration: Node,
    base: &'static str,
}

#[derive(Default)]
pub struct Rows {
    record: Option<QName>,
    pub columns: Vec<Column>,
    parameters: Vec<Parameter>,
}

enum Parameter {
    Value(usize),
    /// 1 if the record has the column's element, and otherwise 0.
    Presence(usize),
    Null,
}

/// Tools write `FIRST_NAME` as `firstName`.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Rows {
    /// Those in the first part of a message.
    pub fn of(message: &MessageShape, schemas: &Schemas) -> Result<Self, String> {
        let Some(item) = message.parts.first().filter(|it| !matches!(it.content, Content::Simple(_))) else {
            return Ok(Self::default());
        };
        let declaration = match &item.data {
            DataType::Element(name) => schemas.elements.get(name).map(|it| &it.origin),
            other => schemas.types.get(other.name()).map(|it| &it.origin),
        };
        let inside = |node: &Node| children(schemas, node.clone()).unwrap_or_default();
        let mut declarations = declaration.map(|it| inside(&it.node)).unwrap_or_default();
        let mut record = None;
        if let [only] = &declarations[..]
            && !inside(only).is_empty()
        {
            (record, declarations) = (qualified_name(schemas, only), inside(only));
        }
        let column = |declaration: Node| {
            let element = qualified_name(schemas, &declaration).ok_or("an element of the schema has no name")?;
            if !inside(&declaration).is_empty() {
                return Err(format!(
                    "`{}` holds a related table or a structure, and Baton maps only flat rows; use an operation for \
                     each table",
                    element.local
                ));
            }
            let base = declaration.qname("type").and_then(|name| schemas.built_in_base(&name)).unwrap_or("string");
            Ok(Column { name: element.local.to_string(), element, declaration, base })
        };
        Ok(Self {
            record,
            columns: declarations.into_iter().map(column).collect::<Result<_, _>>()?,
            parameters: Vec::new(),
        })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let exactly = self.columns.iter().position(|it| it.name == name || &*it.element.local == name);
        exactly.or_else(|| self.columns.iter().position(|it| folded(&it.name) == folded(name)))
    }

    /// What stands for a column's value in a statement.
    pub fn parameter(&mut self, column: usize) -> String {
        self.add(Parameter::Value(column))
    }

    pub fn presence(&mut self, column: usize) -> String {
        self.add(Parameter::Presence(column))
    }

    /// What stands for an output of a procedure.
    pub fn null(&mut self) -> String {
        self.add(Parameter::Null)
    }

    fn add(&mut self, parameter: Parameter) -> String {
        self.parameters.push(parameter);
        format!(":p{}", self.parameters.len())
    }

    /// An object for each record.
    pub(super) fn parameters(&self, root: Option<&Node>) -> Val {
        let mut records: Vec<Vec<Node>> = Vec::new();
        for child in root.into_iter().flat_map(Node::elements) {
            match records.last_mut() {
                _ if self.record.is_some() => records.push(child.elements().collect()),
                Some(last) if last.iter().all(|cell| cell.name() != child.name()) => last.push(child),
                _ => records.push(vec![child]),
            }
        }
        if records.is_empty() && self.record.is_none() {
            records.push(Vec::new());
        }
        let set = |cells: &Vec<Node>| {
            let entries = self.parameters.iter().enumerate().map(|(index, parameter)| {
                let name = json::string(format!("p{}", index + 1));
                let (Parameter::Value(column) | Parameter::Presence(column)) = parameter else {
                    return (name, Val::Null);
                };
                let Column { element, base, .. } = &self.columns[*column];
                let cell = cells.iter().find(|cell| cell.local_name() == &*element.local);
                if matches!(parameter, Parameter::Presence(_)) {
                    return (name, usize::from(cell.is_some()).into());
                }
                let cell = cell.filter(|it| !matches!(it.attribute_ns(XSI_NAMESPACE, "nil"), Some("true" | "1")));
                let value = cell.map(Node::text).map_or(Val::Null, |text| match (*base, text.trim()) {
                    ("string", _) => json::string(&text),
                    (_, "") => Val::Null,
                    ("boolean", flag @ ("true" | "1" | "false" | "0")) => Val::Bool(matches!(flag, "true" | "1")),
                    (_, trimmed) => json::string(trimmed),
                });
                (name, value)
            });
            Val::obj(entries.collect())
        };
        records.iter().map(set).collect()
    }

    /// `result` is one row, or an array of them.
    pub(super) fn read(&self, item: &Item, result: &Val) -> Result<Node, BuildError> {
        let rows = if let Val::Arr(rows) = result { &rows[..] } else { std::slice::from_ref(result) };
        let rows = rows.iter().filter_map(|row| if let Val::Obj(cells) = row { Some(cells) } else { None });
        let count = json::string(COUNT);
        let mut builder = Builder::new();
        builder.start_element(&item.root);
        if matches!(item.content, Content::Simple(_)) {
            let counts = rows.clone().filter_map(|row| json::text(row.get(&count)?).parse::<u64>().ok());
            let first = || rows.clone().find_map(|row| row.values().next()).filter(|it| **it != Val::Null);
            let total = counts.reduce(u64::saturating_add).map(|total| total.to_string());
            builder.text(&total.or_else(|| first().map(json::text)).unwrap_or_default());
            return Ok(builder.finish()?.root_element());
        }
        // For each of the result's columns. One that has no element of its name goes by its place.
        let mut places = Vec::new();
        for row in rows.filter(|row| !row.contains_key(&count) || self.position(COUNT).is_some()) {
            if places.len() != row.len() {
                places = Vec::from_iter(row.keys().map(|name| self.position(&json::text(name))));
                for index in (0..places.len()).filter(|_| row.len() == self.columns.len()) {
                    places[index] = places[index].or((!places.contains(&Some(index))).then_some(index));
                }
            }
            let mut cells = vec![None; self.columns.len()];
            places.iter().zip(row.values()).for_each(|(place, it)| place.iter().for_each(|at| cells[*at] = Some(it)));
            self.record.iter().for_each(|record| _ = builder.start_element(record));
            for (Column { element, declaration, .. }, cell) in self.columns.iter().zip(cells) {
                match cell {
                    Some(Val::Null) if matches!(declaration.token("nillable"), Some("true" | "1")) => {
                        let nil = QName::new(XSI_NAMESPACE, "nil");
                        builder.start_element(element).attribute_prefixed("xsi", &nil, "true").end_element();
                    }
                    Some(Val::Null) if declaration.token("minOccurs") != Some("0") => {
                        builder.start_element(element).end_element();
                    }
                    None | Some(Val::Null) => {}
                    Some(value) => _ = builder.start_element(element).text(&json::text(value)).end_element(),
                }
            }
            self.record.iter().for_each(|_| _ = builder.end_element());
        }
        Ok(builder.finish()?.root_element())
    }
}

/// SQL as Java's tools write it, with `?` or `#name` for each parameter.
pub struct Statement<'a> {
    pub text: &'a str,
    /// The column of each `?`. Without any, those are the message's in order.
    pub order: &'a [&'a str],
}

impl Statement<'_> {
    /// As Baton writes it, with its parameters added to `rows`.
    pub fn bind(&self, rows: &mut Rows) -> Result<String, String> {
        let (mut bound, mut rest, mut unnamed) = (String::new(), self.text.trim().trim_end_matches(';'), 0..);
        while let Some(c) = rest.chars().next() {
            let quotes = [("'", "'"), ("\"", "\""), ("`", "`"), ("--", "\n"), ("/*", "*/")];
            if let Some((open, close)) = quotes.iter().find(|(open, _)| rest.starts_with(open)) {
                let end = rest[open.len()..].find(close).map_or(rest.len(), |at| open.len() + at + close.len());
                bound.push_str(&rest[..end]);
                rest = &rest[end..];
                continue;
            }
            rest = &rest[c.len_utf8()..];
            let name = &rest[..rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())];
            let column = match c {
                '#' if !name.is_empty() => {
                    rest = &rest[name.len()..];
                    rows.position(name).ok_or(format!("`{name}`"))
                }
                '?' => match unnamed.next().map(|index| (index, self.order.get(index))).unwrap_or_default() {
                    (_, Some(name)) => rows.position(name.trim()).ok_or(format!("`{name}`")),
                    (index, None) if self.order.is_empty() && index < rows.columns.len() => Ok(index),
                    (index, None) => Err(format!("number {}", index + 1)),
                },
                other => {
                    bound.push(other);
                    continue;
                }
            };
            let column =
                column.map_err(|name| format!("the input has no element for the parameter {name}; add one"))?;
            bound.extend([" ", &rows.parameter(column)]);
        }
        Ok(bound)
    }
}
