//! The database adapter, on an endpoint that is named after its JNDI location.

use std::sync::Arc;

use baton_xml::Node;

use super::{named_by, spec::Spec};
use crate::bpel::compile::adapter::{Adapter, Attributes, Payload, Properties, Rows, Statement, Transport};

const PURE_SQL: &str = "write the statement yourself, with the operation Execute Pure SQL";

/// A table, as the adapter's mapping file has it.
struct Table {
    name: String,
    keys: Vec<String>,
    descriptor: Node,
}

pub fn adapter(spec: &mut Spec, properties: &mut Properties) -> Option<Adapter> {
    let at = spec.origin.clone();
    properties.cosmetic("GetActiveUnitOfWork DetectOmissions OptimizeMerge UseBatchDestroy");
    properties.differs("QueryTimeout", "a statement may take 30s, unless baton.xml gives it a `timeout`");
    let mut rows = properties.or_refuse(&at, Rows::of(&spec.request, spec.schemas))?;
    let mut results = match &spec.response {
        Some(response) => properties.or_refuse(&at, Rows::of(response, spec.schemas))?,
        None => Rows::default(),
    };
    let statement = match spec.class.clone().as_str() {
        "DBPureSQLInteractionSpec" => {
            let text = properties.required("SqlString", &at)?;
            Statement { text: &text, order: &[] }.bind(&mut rows)
        }
        "DBStoredProcedureInteractionSpec" => Ok(procedure(spec, &mut rows, &results, properties)?),
        "DBWriteInteractionSpec" => {
            let table = table(spec, &mut rows, properties)?;
            write(&table, &mut rows, &properties.required("DmlType", &at)?)
        }
        "DBReadInteractionSpec" => {
            properties.cosmetic("ReturnSingleResultSet");
            properties.only("IsQueryByExample", &["false"], PURE_SQL);
            let table = table(spec, &mut results, properties)?;
            select(&table, &mut rows, &results, &properties.required("QueryName", &at)?)
        }
        "DBActivationSpec" => {
            let table = table(spec, &mut rows, properties)?;
            let transport = Transport::Source(poll(spec, table, properties)?);
            return Some(Adapter::new(at, transport, Payload::of_rows(Arc::clone(&spec.request), rows)));
        }
        other => Err(format!("`{other}` is not supported; {PURE_SQL}")),
    };
    let transport = Transport::Sql { endpoint: spec.endpoint(), statement: properties.or_refuse(&at, statement)? };
    let output = spec.response.clone().map(|response| Payload::of_rows(response, results));
    Some(Adapter { output, ..Adapter::new(at, transport, Payload::of_rows(Arc::clone(&spec.request), rows)) })
}

fn inside(node: &Node, name: &'static str) -> impl Iterator<Item = Node> + use<> {
    node.descendants().filter(move |it| it.is_element() && it.local_name() == name)
}

fn child_text(node: &Node, name: &str) -> Option<String> {
    node.elements().find(|it| it.local_name() == name).map(|it| it.text().trim().to_owned())
}

/// Also gives each of `rows` the name of its column.
fn table(spec: &mut Spec, rows: &mut Rows, properties: &mut Properties) -> Option<Table> {
    let at = &spec.origin;
    let (location, class) =
        (properties.required("MappingsMetaDataURL", at)?, properties.required("DescriptorName", at)?);
    let mappings = named_by(spec.bundle, at, &location);
    spec.files.extend(mappings.iter().map(|it| Arc::clone(&it.file)));
    let descriptor = mappings.and_then(|mappings| {
        inside(&mappings.node, "class-mapping-descriptor")
            .find(|it| child_text(it, "class").is_some_and(|it| it == class))
    });
    let descriptor =
        descriptor.or_else(|| properties.refuse(at, format!("no file `{location}` maps `{class}`; add it")))?;
    let field = |node: Node| node.token("name").map(str::to_owned);
    for mapping in inside(&descriptor, "attribute-mapping") {
        let column = child_text(&mapping, "attribute-name").and_then(|name| rows.position(&name));
        if let Some((column, name)) = column.zip(inside(&mapping, "field").find_map(field)) {
            rows.columns[column].name = name;
        }
    }
    let keys = inside(&descriptor, "primary-key").flat_map(|key| inside(&key, "field")).filter_map(field).collect();
    match &Vec::from_iter(inside(&descriptor, "tables").flat_map(|it| inside(&it, "table")).filter_map(field))[..] {
        [name] => Some(Table { name: name.clone(), keys, descriptor }),
        _ => properties.refuse(at, format!("`{class}` is not mapped to one table; {PURE_SQL}")),
    }
}

fn write(table: &Table, rows: &mut Rows, kind: &str) -> Result<String, String> {
    let names = Vec::from_iter(rows.columns.iter().map(|column| column.name.clone()));
    if kind == "insert" {
        let values = Vec::from_iter((0..names.len()).map(|column| rows.parameter(column)));
        return Ok(format!("insert into {} ({}) values ({})", table.name, names.join(", "), values.join(", ")));
    }
    let (keys, others): (Vec<_>, Vec<_>) = (0..names.len()).partition(|column| table.keys.contains(&names[*column]));
    if keys.is_empty() || keys.len() != table.keys.len() {
        return Err(format!("the message lacks the primary key of {}; {PURE_SQL}", table.name));
    }
    let condition =
        Vec::from_iter(keys.iter().map(|at| format!("{} = {}", names[*at], rows.parameter(*at)))).join(" and ");
    match kind {
        "delete" => Ok(format!("delete from {} where {condition}", table.name)),
        // An element that is left out leaves its column as it is.
        "update" if !others.is_empty() => {
            let changes = others.iter().map(|at| {
                format!(
                    "{0} = case when {1} = 1 then {2} else {0} end",
                    names[*at],
                    rows.presence(*at),
                    rows.parameter(*at)
                )
            });
            Ok(format!("update {} set {} where {condition}", table.name, Vec::from_iter(changes).join(", ")))
        }
        other => Err(format!("databases have no common statement for `{other}`; {PURE_SQL}")),
    }
}

fn query(table: &Table, name: &str) -> Option<Node> {
    inside(&table.descriptor, "query").find(|query| query.token("name") == Some(name))
}

fn select(table: &Table, rows: &mut Rows, results: &Rows, name: &str) -> Result<String, String> {
    let query = query(table, name).ok_or_else(|| format!("the mapping has no query `{name}`; add it"))?;
    if let Some(text) = inside(&query, "sql").next() {
        return Statement { text: &text.text(), order: &[] }.bind(rows);
    }
    let condition = inside(&query, "criteria").next().map(|it| criteria(&it, rows, results, 0)).transpose()?;
    let columns = Vec::from_iter(results.columns.iter().map(|column| &column.name[..])).join(", ");
    Ok(format!(
        "select {columns} from {}{}",
        table.name,
        condition.map(|it| format!(" where {it}")).unwrap_or_default()
    ))
}

/// A condition that the wizard has built, of comparisons between columns and parameters.
fn criteria(node: &Node, rows: &mut Rows, results: &Rows, level: usize) -> Result<String, String> {
    let refusal = || format!("its query has more than comparisons of columns with parameters; {PURE_SQL}");
    let child = |name| node.elements().find(|it| it.local_name() == name);
    if let Some(parameter) = child("parameter") {
        let column = rows.position(parameter.token("name").unwrap_or_default()).ok_or_else(refusal)?;
        return Ok(rows.parameter(column));
    }
    let Some(operator) = node.token("operator").filter(|_| level < 32) else {
        let is_own = child("base").is_none_or(|base| base.token("name").is_none());
        let column = node.token("name").filter(|_| is_own).and_then(|name| results.position(name));
        return Ok(results.columns[column.ok_or_else(refusal)?].name.clone());
    };
    let symbols = [
        ("equal", "="),
        ("notEqual", "<>"),
        ("lessThan", "<"),
        ("lessThanEqual", "<="),
        ("greaterThan", ">"),
        ("greaterThanEqual", ">="),
        ("like", "like"),
        ("and", "and"),
        ("or", "or"),
    ];
    let (_, symbol) = symbols.iter().find(|(name, _)| *name == operator).ok_or_else(refusal)?;
    let mut side = |name| criteria(&child(name).ok_or_else(refusal)?, rows, results, level + 1);
    Ok(format!("({} {symbol} {})", side("left")?, side("right")?))
}

/// Each argument's element has its place in `db:index`, where 0 is the result of a function.
fn procedure(spec: &Spec, rows: &mut Rows, results: &Rows, properties: &mut Properties) -> Option<String> {
    let mut name = Vec::from_iter(["SchemaName", "PackageName"].into_iter().filter_map(|it| properties.text(it)));
    if name.len() == 2 {
        // A package is a schema in PostgreSQL.
        name.remove(0);
    }
    name.push(properties.required("ProcedureName", &spec.origin)?);
    properties.cosmetic("Overload");
    let place = |declaration: &Node| {
        declaration.attributes().find(|it| it.local_name() == "index")?.value().parse::<usize>().ok()
    };
    let mut arguments = std::collections::BTreeMap::new();
    for (index, column) in results.columns.iter().enumerate() {
        arguments.insert(place(&column.declaration).unwrap_or(rows.columns.len() + index + 1), None);
    }
    for (index, column) in rows.columns.iter().enumerate() {
        arguments.insert(place(&column.declaration).unwrap_or(index + 1), Some(index));
    }
    let verb = if arguments.remove(&0).is_some() { "select" } else { "call" };
    let arguments = arguments.into_values().map(|column| match column {
        Some(column) => rows.parameter(column),
        None => rows.null(),
    });
    Some(format!("{verb} {}({})", name.join("."), Vec::from_iter(arguments).join(", ")))
}

fn poll(spec: &Spec, table: Table, properties: &mut Properties) -> Option<Attributes> {
    let at = &spec.origin;
    let own = properties.text("QueryName").and_then(|name| query(&table, &name));
    if own.is_some_and(|query| inside(&query, "sql").chain(inside(&query, "criteria")).next().is_some()) {
        return properties.refuse(at, "Baton polls a whole table or view; put the query's condition in a view");
    }
    let mut attributes = vec![("endpoint", spec.endpoint()), ("table", table.name)];
    attributes.extend((!table.keys.is_empty()).then(|| ("primaryKey", table.keys.join(", "))));
    attributes.extend(properties.number::<u32>("PollingInterval").map(|it| ("poll", format!("{}s", it.max(1)))));
    properties.only("MaxRaiseSize", &["1"], "set it to 1, since each row is a message of its own");
    properties.cosmetic(
        "MaxTransactionSize NumberOfThreads ReturnSingleResultSet MarkReservedValue RowsPerPollingInterval DelayCommit",
    );
    match properties.required("PollingStrategy", at)?.as_str() {
        "LogicalDeletePollingStrategy" => {
            let marker = properties.text("MarkReadFieldName").or_else(|| properties.required("MarkReadColumn", at))?;
            let read = properties.required("MarkReadValue", at)?;
            properties.cosmetic("SequencingColumn SequencingFieldName");
            attributes.extend([("marker", marker), ("read", read)]);
            attributes.extend(properties.text("MarkUnreadValue").map(|value| ("unread", value)));
        }
        "SequencingPollingStrategy" | "LastReadIdPollingStrategy" | "LastUpdatedPollingStrategy" => {
            // Baton would begin at the first row, and so repeat all that Oracle has done.
            let instead =
                "poll by a marker, or receive from the `table` in the compact language, with `increasing` and `after`";
            return properties
                .refuse(at, format!("Baton cannot take over the place that Oracle has reached; {instead}"));
        }
        other => {
            let instead = "give the table a column for that, and use LogicalDeletePollingStrategy";
            return properties
                .refuse(at, format!("`{other}` is not supported, since Baton only marks rows; {instead}"));
        }
    }
    Some(attributes)
}
