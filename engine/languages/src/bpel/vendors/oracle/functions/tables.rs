//! Looking values up in the deployment's files: domain value maps, and any other XML.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use baton_model::Fault;
use baton_xml::{
    Builder, Node, QName, SourceNode,
    xpath::{Call, Dialect, Value as Outcome, XPath},
};

use super::{Answer, Body::Placed, Bound, MANY, Row, transforms::locate, unfit};
use crate::bpel::{
    compile::Compiler,
    data::{function::Invocation, unusable},
    vendors::oracle::{
        component::{file_name, parse},
        state::kept,
    },
};

pub const ROWS: &[Row] = &[
    ("lookupValue", 5, MANY, Placed(|compiler, at, call| bind(compiler, at, call, one_value))),
    ("lookup", 5, MANY, Placed(|compiler, at, call| bind(compiler, at, call, one_value))),
    ("lookup-dvm", 5, 5, Placed(|compiler, at, call| bind(compiler, at, call, one_value))),
    ("lookupValue1M", 4, MANY, Placed(|compiler, at, call| bind(compiler, at, call, several_values))),
    ("lookup-xml", 5, 5, Placed(lookup_xml)),
    ("doc", 1, 2, Placed(document)),
];

struct ValueMap {
    columns: Vec<String>,
    /// The columns that qualify a value, the most particular first.
    qualifiers: Vec<usize>,
    rows: Vec<Vec<String>>,
    /// For each column, the rows that have each value.
    indexes: Vec<HashMap<String, Vec<usize>>>,
}

impl ValueMap {
    fn read(root: &Node) -> Self {
        let declared = Vec::from_iter(root.listed("columns"));
        let mut qualifiers =
            Vec::from_iter((0..declared.len()).filter(|it| declared[*it].token("qualifier") == Some("true")));
        qualifiers.sort_by_key(|it| {
            declared[*it].token("order").and_then(|order| order.parse::<u32>().ok()).unwrap_or(u32::MAX)
        });
        let cells = |row: Node| {
            let texts = row.members_named("cell").map(|cell| cell.text().trim().to_owned());
            texts.chain(std::iter::repeat(String::new())).take(declared.len()).collect()
        };
        let rows: Vec<Vec<_>> = root.listed("rows").map(cells).collect();
        let mut indexes = vec![HashMap::<_, Vec<_>>::new(); declared.len()];
        for (number, row) in rows.iter().enumerate() {
            indexes.iter_mut().zip(row).for_each(|(index, cell)| index.entry(cell.clone()).or_default().push(number));
        }
        let columns = declared.iter().map(|column| column.token("name").unwrap_or_default().to_owned()).collect();
        Self { columns, qualifiers, rows, indexes }
    }

    fn column(&self, name: &str) -> Result<usize, Fault> {
        let found = self.columns.iter().position(|column| column == name);
        found.map_or_else(
            || unfit(format!("the value map has no column `{name}`, only {}", self.columns.join(", "))),
            Ok,
        )
    }

    /// Those that have the value of the third argument in the column of the second.
    fn matching(&self, call: &Invocation<'_>) -> Result<Vec<&[String]>, Fault> {
        let numbers = self.indexes[self.column(&call.text(1))?].get(&call.text(2));
        Ok(numbers.into_iter().flatten().map(|number| &*self.rows[*number]).collect())
    }
}

/// Where no row has the qualifiers, they are made empty one by one, the most particular first.
fn one_value(map: &ValueMap, call: &Invocation<'_>) -> Answer {
    let (rows, target) = (map.matching(call)?, map.column(&call.text(3))?);
    let mut wanted = HashMap::new();
    for index in (5..call.arguments.len()).step_by(2) {
        wanted.insert(map.column(&call.text(index))?, call.text(index + 1));
    }
    let mut relaxed = map.qualifiers.iter();
    loop {
        if let Some(row) = rows.iter().find(|row| wanted.iter().all(|(column, value)| row[*column] == *value)) {
            return Ok(row[target].clone().into());
        }
        let Some(column) = relaxed.next() else { return Ok(call.text(4).into()) };
        wanted.entry(*column).and_modify(String::clear);
    }
}

/// An element for each column that is asked for, named after it.
fn several_values(map: &ValueMap, call: &Invocation<'_>) -> Answer {
    let mut builder = Builder::new();
    for row in map.matching(call)? {
        for name in (3..call.arguments.len()).map(|index| call.text(index)) {
            builder.start_element(&QName::new("", &*name)).text(&row[map.column(&name)?]).end_element();
        }
    }
    Ok(Outcome::Nodes(builder.finish_fragment().map_err(unusable)?.node().elements().collect()))
}

fn open(compiler: &mut Compiler<'_>, path: &str) -> Result<Node, String> {
    let root =
        parse(compiler.unit.bundle, "", path).ok_or_else(|| format!("`{path}` is not well-formed XML; mend it"))?;
    compiler.files.insert(root.file);
    Ok(root.node)
}

fn value_map(compiler: &mut Compiler<'_>, path: &str) -> Result<Arc<ValueMap>, String> {
    let by_path = kept(compiler, |_| RefCell::new(HashMap::<String, Arc<ValueMap>>::new()));
    let mut known = by_path.borrow_mut();
    if !known.contains_key(path) {
        let root = Some(open(compiler, path)?).filter(|root| root.local_name() == "dvm");
        let root = root.ok_or_else(|| format!("`{path}` is no value map, whose root is <dvm>"))?;
        known.insert(path.to_owned(), Arc::new(ValueMap::read(&root)));
    }
    Ok(Arc::clone(&known[path]))
}

fn bind(
    compiler: &mut Compiler<'_>,
    at: &SourceNode,
    call: &Call<'_>,
    look_up: fn(&ValueMap, &Invocation<'_>) -> Answer,
) -> Bound {
    if let [Some(location), ..] = call.arguments[..] {
        // 10g names a map, and not its file.
        let by_name = |compiler: &mut Compiler<'_>| {
            [".dvm", ".xml"]
                .into_iter()
                .find_map(|ending| locate(compiler, at, Some(&format!("{location}{ending}"))).ok())
        };
        let path = locate(compiler, at, Some(location)).or_else(|why| by_name(compiler).ok_or(why))?;
        let map = value_map(compiler, &path)?;
        return Ok(Arc::new(move |call| look_up(&map, call)));
    }
    let paths = compiler.unit.bundle.files().map(|(path, _)| path).filter(|path| path.ends_with(".dvm"));
    let maps =
        paths.map(|path| Ok((path.to_owned(), value_map(compiler, path)?))).collect::<Result<Vec<_>, String>>()?;
    Ok(Arc::new(move |call| {
        let location = call.text(0);
        let shared =
            |path: &str| path.rsplit('/').zip(location.rsplit('/')).take_while(|(one, other)| one == other).count();
        let named = maps.iter().filter(|(path, _)| file_name(path) == file_name(&location));
        match named.max_by_key(|(path, _)| shared(path)) {
            Some((_, map)) => look_up(map, call),
            None => unfit(format!("the value map `{location}` is not in the deployment")),
        }
    }))
}

/// The document that the first argument names, and a way to evaluate the paths among the others.
fn reader(
    compiler: &mut Compiler<'_>,
    at: &SourceNode,
    call: &Call<'_>,
) -> Result<(Node, impl Fn(&str, &Node) -> Answer + use<>), String> {
    let (path, at) = (locate(compiler, at, call.arguments[0])?, at.node.clone());
    let select = move |path: &str, context: &Node| {
        let xpath = XPath::compile(path, Dialect::XPath1, &|prefix| at.lookup_namespace(prefix)).or_else(unfit)?;
        xpath.evaluate(Some(context), &mut Vec::new()).or_else(unfit)
    };
    Ok((open(compiler, &path)?, select))
}

fn document(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let (root, select) = reader(compiler, at, call)?;
    Ok(Arc::new(
        move |call| if call.arguments.len() == 1 { Ok(root.clone().into()) } else { select(&call.text(1), &root) },
    ))
}

/// Its arguments are the file, the paths of the entries, of an entry's key and of its value, and the key.
fn lookup_xml(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let (root, select) = reader(compiler, at, call)?;
    Ok(Arc::new(move |call| {
        let Outcome::Nodes(entries) = select(&call.text(1), &root)? else { return Ok("".into()) };
        for entry in &entries {
            if select(&call.text(2), entry)?.string() == call.text(4) {
                return Ok(select(&call.text(3), entry)?.string().into());
            }
        }
        Ok("".into())
    }))
}
