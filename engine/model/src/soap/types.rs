//! What a WSDL's schemas say of each element, as far as it takes to turn XML into JSON and back: which attributes and
//! children it has, in which order, which of them repeat, and which are numbers.
//!
//! Schemas come from users' files and may be circular, so the work is bounded.

use std::collections::{BTreeMap, HashMap};

use baton_xml::{Node, QName, XSI_NAMESPACE};

use crate::wsdl::{Definitions, Element, Schema, Schemas, ns};

const MOST_STEPS: usize = 2_000_000;
const DEEPEST: usize = 200;
const INTEGERS: [&str; 4] = ["long", "int", "short", "byte"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Text,
    Boolean,
    Integer,
    Decimal,
    Double,
}

/// In the order of their types, which follow [`ANY`].
const SCALARS: [Scalar; 5] = [Scalar::Text, Scalar::Boolean, Scalar::Integer, Scalar::Decimal, Scalar::Double];

impl Scalar {
    fn of(built_in: &str) -> Self {
        match built_in {
            "boolean" => Self::Boolean,
            "decimal" => Self::Decimal,
            "float" | "double" => Self::Double,
            _ if built_in.ends_with("nteger") || built_in.starts_with("unsigned") => Self::Integer,
            _ if INTEGERS.contains(&built_in) => Self::Integer,
            _ => Self::Text,
        }
    }

    fn type_id(self) -> TypeId {
        TypeId(1 + self as usize)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TypeId(usize);

/// Of what the schemas do not describe.
pub(super) const ANY: TypeId = TypeId(0);
/// SOAP encoding's array of anything. It follows the [`SCALARS`].
const ARRAY: TypeId = TypeId(1 + SCALARS.len());

/// What an array of SOAP encoding holds.
pub(super) struct Items {
    pub element: QName,
    pub type_name: QName,
    /// A `[]` for each level of arrays between this one and values of that type.
    pub ranks: String,
    pub type_id: TypeId,
}

impl Items {
    fn any() -> Self {
        Self {
            element: QName::new("", "item"),
            type_name: QName::new(ns::XSD, "anyType"),
            ranks: String::new(),
            type_id: ANY,
        }
    }
}

#[derive(Default)]
pub(super) struct Type {
    /// Of the text that it may hold.
    pub text: Option<Scalar>,
    /// In the schema's order.
    pub fields: Vec<Field>,
    /// It may have other children than its fields.
    pub is_open: bool,
    pub items: Option<Items>,
    places: HashMap<String, usize>,
}

impl Type {
    pub fn field(&self, key: &str) -> Option<&Field> {
        self.fields.get(*self.places.get(key)?)
    }

    /// Set if it is nothing but text.
    pub fn scalar(&self) -> Option<Scalar> {
        self.text.filter(|_| self.fields.is_empty() && !self.is_open)
    }

    /// A name that stands in two places may repeat, unless they are alternatives.
    fn add(&mut self, field: Field, is_alternative: bool) {
        match self.places.get(&field.key) {
            Some(&at) => self.fields[at].repeats |= field.repeats || !(is_alternative || field.is_attribute()),
            None => {
                self.places.insert(field.key.clone(), self.fields.len());
                self.fields.push(field);
            }
        }
    }
}

/// An attribute or a child.
pub(super) struct Field {
    /// Its local name, after an `@` if it is an attribute.
    pub key: String,
    pub name: QName,
    pub type_id: TypeId,
    /// Unless its type is anonymous.
    pub type_name: Option<QName>,
    pub repeats: bool,
    pub is_required: bool,
    pub is_nillable: bool,
    /// Names the repeating sequence that it shares with other children, as a key does with its value.
    pub group: Option<usize>,
}

impl Field {
    pub fn is_attribute(&self) -> bool {
        self.key.starts_with('@')
    }
}

pub struct Types {
    all: Vec<Type>,
    elements: BTreeMap<QName, TypeId>,
    pub(super) named: BTreeMap<QName, TypeId>,
}

impl Types {
    /// `None` if the schemas are too involved.
    pub fn new(definitions: &Definitions) -> Option<Self> {
        let operations = definitions.bindings.values().flat_map(|binding| &binding.operations);
        let is_encoded = operations.flat_map(|it| it.input.iter().chain(&it.output)).any(|message| message.is_encoded);
        let (schemas, array) = (&definitions.schemas, Type { items: Some(Items::any()), ..Type::default() });
        let any = Type { text: Some(Scalar::Text), is_open: true, ..Type::default() };
        let scalars = SCALARS.map(|scalar| Type { text: Some(scalar), ..Type::default() });
        let mut builder = Builder {
            schemas,
            is_encoded,
            roots: schemas.roots.iter().map(|schema| (schema.origin.node.clone(), schema)).collect(),
            substitutes: schemas.elements.values().filter(|element| element.substitution_group.is_some()).collect(),
            all: [any].into_iter().chain(scalars).chain([array]).collect(),
            known: HashMap::new(),
            pending: Vec::new(),
            steps: 0,
        };
        let elements = schemas.elements.iter().map(|(name, it)| (name.clone(), builder.declared(&it.origin.node)));
        let elements = elements.collect();
        let encoded = Schemas::built_in_types().chain(["Array", "base64"]).filter(|_| is_encoded);
        let encoded = encoded.flat_map(|local| ns::ENCODING.map(|namespace| QName::new(namespace, local)));
        let names = Schemas::built_in_types().map(|local| QName::new(ns::XSD, local)).chain(encoded);
        let named =
            names.chain(schemas.types.keys().cloned()).map(|name| (name.clone(), builder.named(&name))).collect();
        while let Some((id, definition)) = builder.pending.pop() {
            let mut built = Type::default();
            builder.walk(&definition, Place::default(), &mut built)?;
            builder.all[id.0] = built;
        }
        Some(Self { all: builder.all, elements, named })
    }

    pub(super) fn get(&self, id: TypeId) -> &Type {
        &self.all[id.0]
    }

    /// The type that an element's `xsi:type` gives it in place of the declared one.
    pub(super) fn actual(&self, element: &Node, declared: TypeId) -> Option<(&QName, TypeId)> {
        let name = element.resolve_qname(element.attribute_ns(XSI_NAMESPACE, "type")?.trim()).ok()?;
        let (name, id) = self.named.get_key_value(&name)?;
        (*id != declared && (*id != ARRAY || self.get(declared).items.is_none())).then_some((name, *id))
    }

    pub(super) fn of_element(&self, name: &QName) -> TypeId {
        self.elements.get(name).copied().unwrap_or(ANY)
    }
}

/// What the groups around a particle say of it.
#[derive(Clone, Copy, Default)]
struct Place {
    repeats: bool,
    is_optional: bool,
    is_alternative: bool,
    group: Option<usize>,
    depth: usize,
}

struct Builder<'a> {
    schemas: &'a Schemas,
    /// Some binding uses SOAP encoding, so the types of that have their meaning.
    is_encoded: bool,
    roots: HashMap<Node, &'a Schema>,
    substitutes: Vec<&'a Element>,
    all: Vec<Type>,
    /// Complex types, by their definitions. Those that are `pending` have an id and no fields yet.
    known: HashMap<Node, TypeId>,
    pending: Vec<(TypeId, Node)>,
    steps: usize,
}

impl<'a> Builder<'a> {
    fn schema_of(&self, node: &Node) -> Option<&'a Schema> {
        node.ancestors().find_map(|outer| self.roots.get(&outer).copied())
    }

    fn reference(&self, node: &Node, attribute: &str) -> Option<QName> {
        self.schema_of(node)?.reference(node, attribute)
    }

    fn complex(&mut self, definition: &Node) -> TypeId {
        *self.known.entry(definition.clone()).or_insert_with(|| {
            let id = TypeId(self.all.len());
            self.all.push(Type::default());
            self.pending.push((id, definition.clone()));
            id
        })
    }

    fn named(&mut self, name: &QName) -> TypeId {
        let schemas = self.schemas;
        if self.is_encoded && ns::ENCODING.contains(&&*name.namespace) {
            return match &*name.local {
                "Array" => ARRAY,
                "Struct" | "anyType" => ANY,
                simple => Scalar::of(simple).type_id(),
            };
        }
        match schemas.types.get(name).filter(|found| !found.simple) {
            Some(found) => self.complex(&found.origin.node),
            None => schemas.built_in_base(name).map_or(ANY, |base| Scalar::of(base).type_id()),
        }
    }

    /// The type of an element's or an attribute's declaration.
    fn declared(&mut self, declaration: &Node) -> TypeId {
        if let Some(inline) = declaration.member("complexType") {
            return self.complex(&inline);
        }
        let Some(inline) = declaration.member("simpleType") else {
            return self.reference(declaration, "type").map_or(ANY, |name| self.named(&name));
        };
        let base = inline.member("restriction").and_then(|restriction| self.reference(&restriction, "base"));
        base.and_then(|base| self.schemas.built_in_base(&base)).map_or(Scalar::Text, Scalar::of).type_id()
    }

    /// From the `wsdl:arrayType` in a restriction of `Array`, or else from the element that it lists.
    fn items(&mut self, restriction: &Node) -> Items {
        let (mut items, listed) = (Items::any(), restriction.descendants().find(|it| it.is(ns::XSD, "element")));
        items.element = listed.as_ref().and_then(|it| it.token("name")).map_or(items.element, |it| QName::new("", it));
        let stated = restriction.descendants().find_map(|attribute| {
            let (item, _) = attribute.attribute_ns(ns::WSDL, "arrayType")?.trim().rsplit_once('[')?;
            let (name, ranks) = item.split_at(item.find('[').unwrap_or(item.len()));
            Some((attribute.resolve_qname(name).ok()?, ranks.to_owned()))
        });
        let typed = || Some((self.reference(listed.as_ref()?, "type")?, String::new()));
        if let Some((name, ranks)) = stated.or_else(typed) {
            items.type_id = if ranks.is_empty() { self.named(&name) } else { ARRAY };
            (items.type_name, items.ranks) = (name, ranks);
        }
        items
    }

    /// Adds what any part of a complex type's definition declares.
    fn walk(&mut self, node: &Node, around: Place, into: &mut Type) -> Option<()> {
        self.steps += 1;
        if self.steps > MOST_STEPS || around.depth > DEEPEST {
            return None;
        }
        let (schemas, most) = (self.schemas, node.token("maxOccurs"));
        let mut place = Place {
            repeats: around.repeats || most.is_some_and(|most| most != "1"),
            is_optional: around.is_optional || node.token("minOccurs") == Some("0"),
            depth: around.depth + 1,
            ..around
        };
        if matches!(node.token("mixed"), Some("true" | "1")) {
            into.text = Some(Scalar::Text);
        }
        match node.local_name() {
            _ if most == Some("0") || node.token("use") == Some("prohibited") => return Some(()),
            "element" | "attribute" => return self.add_field(node, place, into),
            "any" => into.is_open = true,
            "choice" => (place.is_optional, place.is_alternative) = (true, true),
            kind @ ("group" | "attributeGroup") => {
                let space = if kind == "group" { "group" } else { "attributeGroup" };
                if let Some(group) = self.reference(node, "ref").and_then(|name| schemas.component(space, &name)) {
                    self.walk(&group.node, place, into)?;
                }
            }
            kind @ ("extension" | "restriction") => {
                let Some(base) = self.reference(node, "base") else { return Some(()) };
                if self.is_encoded && ns::ENCODING.iter().any(|namespace| base.is(namespace, "Array")) {
                    into.items = Some(self.items(node));
                    return Some(());
                }
                let text = schemas.built_in_base(&base).map(Scalar::of);
                let inherited = schemas.types.get(&base).filter(|base| !base.simple);
                // A restriction of complex content lists again all that it keeps.
                if let Some(inherited) = inherited.filter(|_| kind == "extension" || text.is_some()) {
                    self.walk(&inherited.origin.node, place, into)?;
                }
                into.text = text.or(into.text);
            }
            "sequence" if place.repeats && node.members().nth(1).is_some() => {
                place.group = around.group.or(Some(self.steps))
            }
            "complexType" | "complexContent" | "simpleContent" | "sequence" | "all" => {}
            _ => return Some(()),
        }
        node.members().try_for_each(|member| self.walk(&member, place, into))
    }

    fn add_field(&mut self, node: &Node, place: Place, into: &mut Type) -> Option<()> {
        let (schemas, is_attribute) = (self.schemas, node.local_name() == "attribute");
        let space = if is_attribute { "attribute" } else { "element" };
        let mut declarations = Vec::new();
        if let Some(name) = self.reference(node, "ref") {
            self.steps += self.substitutes.len();
            let members = self.substitutes.iter().map(|member| &member.name);
            let members = members.filter(|it| !is_attribute && **it != name && schemas.substitutes(it, &name));
            let found = |name: &QName| schemas.component(space, name).map_or(node, |it| &it.node).clone();
            declarations.extend([&name].into_iter().chain(members).map(|name| (name.clone(), found(name))));
        } else if let Some((local, schema)) = node.token("name").zip(self.schema_of(node)) {
            let form = node.token("form").or_else(|| schema.origin.node.token(&format!("{space}FormDefault")));
            let namespace = if form == Some("qualified") { schema.namespace.as_str() } else { "" };
            declarations.push((QName::new(namespace, local), node.clone()));
        }
        let is_required = if is_attribute { node.token("use") == Some("required") } else { !place.is_optional };
        let is_required = is_required && declarations.len() == 1;
        for (name, declaration) in declarations {
            let field = Field {
                key: format!("{}{}", if is_attribute { "@" } else { "" }, name.local),
                name,
                type_id: self.declared(&declaration),
                type_name: self.reference(&declaration, "type"),
                repeats: place.repeats && !is_attribute,
                is_required,
                group: place.group,
                is_nillable: matches!(declaration.token("nillable"), Some("true" | "1")),
            };
            into.add(field, place.is_alternative);
        }
        Some(())
    }
}
