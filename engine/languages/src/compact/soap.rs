//! `wsdl` on a receiving activity, which serves its operation over SOAP, and on an `invoke`, which calls one.

use std::{collections::HashMap, sync::Arc};

use baton_model::{
    Call, Outgoing, Reach, Span, Target, Value,
    diagnostic::hint,
    process::{Expr, Formula, Invoke, Recipient},
    soap::{self, Mapped, Service, Types, description::Description, shape::Shapes, wire::Wire},
    wsdl::{Binding, Definitions, Port, PortType},
};
use baton_xml::Node as Element;

use super::{Compiler, http::Address};
use crate::bpel::imports::Importer;

pub const ATTRIBUTES: [&str; 3] = ["wsdl", "port", "as"];

#[derive(Default)]
pub struct Soap {
    /// By path. `None` for one that is wrong.
    files: HashMap<String, Option<Arc<Wsdl>>>,
    /// Each operation with the values of the [`ATTRIBUTES`] by which it is served.
    served: HashMap<String, ([Option<String>; 3], Arc<Mapped>)>,
    /// What the first walk served, since a `reply` may stand before its `receive`.
    plan: HashMap<String, Arc<Mapped>>,
    pub services: Vec<Service>,
}

impl Soap {
    /// For the second walk.
    pub fn into_plan(self) -> Self {
        Self { plan: self.served.into_iter().map(|(name, (_, mapped))| (name, mapped)).collect(), ..Self::default() }
    }

    pub fn served(&self, operation: &str) -> Option<Arc<Mapped>> {
        self.plan.get(operation).cloned()
    }
}

struct Wsdl {
    definitions: Arc<Definitions>,
    types: Arc<Types>,
}

/// An operation, and the ways to it.
struct Found<'d> {
    port_type: &'d PortType,
    ports: Vec<&'d Port>,
    /// That of each port, or without ports one of the port type's, if it has any.
    bindings: Vec<&'d Binding>,
    /// One for each binding, and at least one.
    wires: Vec<Arc<Wire>>,
}

fn find<'d>(definitions: &'d Definitions, name: &str, port: Option<&str>) -> Result<Found<'d>, String> {
    let all = || definitions.port_types.values();
    let ports_of = |port_type: &'d PortType| {
        let ports = definitions.ports_of(&port_type.name).map(|(_, port, binding)| (port, binding));
        ports.filter(move |(it, _)| port.is_none_or(|wanted| wanted == it.name))
    };
    if let Some(wanted) = port.filter(|_| all().flat_map(ports_of).next().is_none()) {
        let known = all().flat_map(|it| definitions.ports_of(&it.name)).map(|(_, port, _)| port.name.as_str());
        return Err(format!("has no SOAP port `{wanted}`; {}", hint(wanted, &Vec::from_iter(known))));
    }
    let mut fitting = Vec::from_iter(all().filter(|it| it.operation(name).is_some()));
    // Services of .NET repeat each operation in port types for plain GET and POST.
    if port.is_some() || fitting.iter().any(|it| ports_of(it).next().is_some()) {
        fitting.retain(|it| ports_of(it).next().is_some());
    }
    let (port_type, operation) = match fitting[..] {
        [only] => only.operation(name).map(|operation| (only, operation)),
        [] => None,
        _ => return Err(format!("has `{name}` in several port types; choose one with `port`")),
    }
    .ok_or_else(|| {
        let offered = all().filter(|it| port.is_none() || ports_of(it).next().is_some());
        let known = offered.flat_map(|it| &it.operations).map(|operation| operation.name.as_str());
        format!("has no operation `{name}`; {}", hint(name, &Vec::from_iter(known)))
    })?;
    let (ports, mut bindings): (Vec<_>, Vec<_>) = ports_of(port_type).unzip();
    if ports.is_empty() {
        bindings.extend(definitions.bindings_of(&port_type.name).take(1));
    }
    let wire = |binding: Option<&'d Binding>| {
        let mut shapes = Shapes::new(definitions);
        binding.into_iter().for_each(|binding| shapes.note_headers(binding));
        Wire::new((port_type, operation), binding, definitions, &mut shapes).map(Arc::new)
    };
    let wires = bindings.iter().copied().map(Some).chain(bindings.is_empty().then_some(None)).map(wire);
    let wires = wires.collect::<Option<_>>().ok_or_else(|| format!("does not define the messages of `{name}`"))?;
    Ok(Found { port_type, ports, bindings, wires })
}

impl Compiler<'_> {
    fn wsdl(&mut self, attribute: &Element) -> Option<Arc<Wsdl>> {
        let found = self.files.find(self.file, attribute.value());
        let (path, _) = found.map_err(|cause| self.error(attribute, "invalidValue", cause)).ok()?;
        if let Some(known) = self.soap.files.get(path) {
            return known.clone();
        }
        let read = Importer::new(self.files.bundle).wsdl(path, self.diagnostics).and_then(|definitions| {
            self.files.note(definitions.files());
            let types = Types::new(&definitions).ok_or("has types that contain themselves, or are too many")?;
            Ok(Arc::new(Wsdl { definitions: Arc::new(definitions), types: Arc::new(types) }))
        });
        let read = read.map_err(|cause| self.error(attribute, "invalidValue", format!("{path} {cause}"))).ok();
        self.soap.files.insert(path.to_owned(), read.clone());
        read
    }

    fn soap_operation<'d>(&mut self, element: &Element, wsdl: &'d Wsdl) -> Option<(Found<'d>, Arc<Mapped>)> {
        let keeps_xml = self.choice(element, "as", &[("json", false), ("xml", true)]).unwrap_or(false);
        let (operation, file) = (self.required(element, "operation")?, element.attribute("wsdl")?);
        let found = find(&wsdl.definitions, operation.value(), element.attribute("port"));
        let found =
            found.map_err(|cause| self.error(&operation, "unknownOperation", format!("{file} {cause}"))).ok()?;
        let mapped = Mapped { wire: found.wires.first()?.clone(), types: wsdl.types.clone(), keeps_xml };
        Some((found, Arc::new(mapped)))
    }

    /// Offers the operation of a receiving activity over SOAP, if that has a `wsdl`.
    pub(super) fn serve(&mut self, element: &Element, has_reply: bool) -> Option<()> {
        let Some(attribute) = element.attribute_node("wsdl") else {
            self.only_with(element, &ATTRIBUTES, "`wsdl`");
            return None;
        };
        let (name, written) = (element.attribute("operation")?, ATTRIBUTES.map(|it| element.attribute(it)));
        let written = written.map(|value| value.map(String::from));
        if let Some((earlier, _)) = self.soap.served.get(name) {
            if *earlier != written {
                let message = format!("an earlier activity receives `{name}` with another `wsdl`, `port` or `as`");
                self.error(&attribute, "conflictingAttributes", message);
            }
            return None;
        }
        let wsdl = self.wsdl(&attribute)?;
        let (Found { port_type, ports, bindings, wires }, mapped) = self.soap_operation(element, &wsdl)?;
        match (mapped.wire.output.is_some(), has_reply) {
            (true, false) => {
                self.error(element, "missingElement", format!("`{name}` has an output in its WSDL; add a <reply>"));
            }
            (false, true) => {
                self.error(element, "unknownElement", format!("`{name}` is one-way in its WSDL; remove its <reply>"));
            }
            _ => {}
        }
        self.soap.served.insert(name.to_owned(), (written, mapped.clone()));
        let row = self.builder.operation(name);
        row.input = Some((mapped.wire.input.message.name.clone(), wsdl.definitions.clone()));
        row.admit = Some(Box::new(move |body| mapped.admit(body)));

        let (services, partner_link) = (&mut self.soap.services, port_type.name.local.clone());
        if services.iter().all(|service| service.partner_link != partner_link) {
            let offered = (port_type, bindings.first().copied(), &ports[..]);
            let description = Description::new(offered, &wsdl.definitions, self.files.bundle);
            let paths = ports.iter().filter_map(|port| soap::path_of(port.address.as_ref()?)).map(String::from);
            let (paths, types, partner_link) = (paths.collect(), Some(wsdl.types.clone()), partner_link.clone());
            services.push(Service {
                partner_link,
                paths,
                operations: Vec::new(),
                plain: Vec::new(),
                description,
                types,
            });
        }
        let service = services.iter_mut().find(|service| service.partner_link == partner_link)?;
        service.operations.extend(wires.into_iter().map(|wire| (name.into(), wire)));
        if !service.types.as_ref().is_some_and(|types| Arc::ptr_eq(types, &wsdl.types)) {
            let message = format!("another WSDL of this process also has a port type `{partner_link}`; rename one");
            self.error(&attribute, "repeatedName", message);
        }
        Some(())
    }

    /// An `invoke` that has a `wsdl`.
    pub(super) fn soap_invocation(&mut self, element: &Element, timeout: Span) -> Option<Invoke> {
        let (body, headers) = (self.body(element), self.headers(element));
        let wsdl = self.wsdl(&element.attribute_node("wsdl")?);
        let (found, mapped) = wsdl.as_ref().and_then(|wsdl| self.soap_operation(element, wsdl)).unzip();
        let address = self.soap_address(element, found.as_ref());
        // SOAP has no idempotency key, so only a `retry` says that a repeat does no harm.
        let once = element.attribute("retry").is_none();
        let call = mapped.clone().zip(address).map(|(mapped, address)| {
            Expr::new(element.attribute("operation").unwrap_or_default(), move |env| {
                let message = Outgoing::new(body.value(env)?.unwrap_or_else(Value::null));
                let (mut request, own) =
                    (mapped.request(address(env, true)?, &message.body, env.execution())?, headers.values(env)?);
                request.headers.retain(|(name, _)| own.iter().all(|(other, _)| !other.eq_ignore_ascii_case(name)));
                request.headers.extend(own);
                request.once = once;
                Ok(Call { target: Target::Http(request), message })
            })
        });
        let (invoke, mapped) = (self.invocation(element, call, timeout, &[])?, mapped?);
        Some(Invoke { read: Formula::with_input("", move |_, response| mapped.read_response(response)), ..invoke })
    }

    /// Without `url` or `endpoint` it is the one in the WSDL.
    fn soap_address(&mut self, element: &Element, found: Option<&Found>) -> Option<Address> {
        if ["url", "endpoint"].iter().any(|name| element.attribute(name).is_some()) {
            let target = self.one_of(element, &["url", "endpoint"])?;
            return self.address(element, &target);
        }
        let ports = &found?.ports;
        let mut addresses = ports.iter().filter_map(|port| port.address.clone()).filter(|it| soap::is_http(it));
        let message = match addresses.next() {
            None => "the WSDL has no address for this operation; give the <invoke> an `endpoint` or a `url`",
            Some(first) if addresses.any(|other| other != first) => {
                "the WSDL has several addresses for this operation; choose with `port`, `endpoint` or `url`"
            }
            Some(url) => {
                self.builder.recipient(Recipient::Url(url.clone()));
                return Some(Box::new(move |_, _| Ok((url.clone(), Reach::Partner))));
            }
        };
        self.error(element, "missingAttribute", message);
        None
    }
}
