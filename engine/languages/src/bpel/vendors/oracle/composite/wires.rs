//! A composite's wires, as the settings of a process's partner links.

use baton_model::{
    Span,
    bundle::Bundle,
    diagnostic::Diagnostics,
    soap::{self, AddressingVersion, security::Security},
    wsdl::Definitions,
};
use baton_xml::{Node, QName, SourceNode};

use super::process_file;
use crate::bpel::{
    compile::adapter::{Properties, names},
    descriptor::{Setting, Settings},
    document::ProcessDocument,
};

/// How many attempts of an adapter are spelt out at most.
const MOST_RETRIES: u32 = 1_000;

/// The source and the target of each wire.
fn wires(composite: &Node) -> impl Iterator<Item = [String; 2]> {
    let end = |wire: &Node, name| wire.member(name).map(|end| end.text().trim().to_owned()).unwrap_or_default();
    composite.members_named("wire").map(move |wire| [end(&wire, "source.uri"), end(&wire, "target.uri")])
}

/// What a component's partner link is wired to, each with whether it is the wire's target.
fn ends(component: &SourceNode, link: &str) -> Vec<(String, bool)> {
    let own = format!("{}/{link}", component.node.token("name").unwrap_or_default());
    let all = component.node.parent().into_iter().flat_map(|composite| Vec::from_iter(wires(&composite)));
    all.filter_map(|[source, target]| {
        (source == own).then(|| (target.clone(), true)).or((target == own).then_some((source, false)))
    })
    .collect()
}

fn sibling(component: &SourceNode, kinds: &[&str], name: &str) -> Option<SourceNode> {
    let mut all = component.node.parent()?.members();
    all.find(|it| kinds.contains(&it.local_name()) && it.token("name") == Some(name)).map(|it| component.at(&it))
}

/// The composite's services and references to which a partner link is wired.
pub fn outer_ends(component: &SourceNode, link: &str) -> Vec<SourceNode> {
    ends(component, link).iter().filter_map(|(end, _)| sibling(component, &["service", "reference"], end)).collect()
}

/// The `property` children, each with its text.
pub fn add_properties(properties: &mut Properties, parent: &SourceNode) {
    for property in parent.node.members_named("property") {
        properties.add(&parent.at(&property), property.token("name").unwrap_or_default(), property.text().trim());
    }
}

/// The delays that an adapter's `jca.retry` properties ask for.
pub fn retries(properties: &mut Properties) -> Option<Vec<Span>> {
    let mut number = |name| properties.number::<u32>(&format!("jca.retry.{name}"));
    let (count, first, factor) = (number("count"), number("interval").unwrap_or(1), number("backoff").unwrap_or(1));
    let (longest, period) = (number("maxInterval").unwrap_or(u32::MAX), number("maxPeriod").unwrap_or(u32::MAX));
    let mut total = 0_u32;
    let delays =
        (0..count?.min(MOST_RETRIES)).map(|round| first.saturating_mul(factor.saturating_pow(round)).min(longest));
    let within = delays.take_while(|delay| {
        total = total.saturating_add(*delay);
        total <= period
    });
    Some(within.map(|seconds| Span::from_millis(i64::from(seconds) * 1000)).collect())
}

/// The address of a service whose WSDL is at `ADDRESS?WSDL`.
pub fn service_address(location: &str) -> Option<String> {
    let (address, query) = location.trim().rsplit_once('?')?;
    (soap::is_http(address) && query.eq_ignore_ascii_case("wsdl")).then(|| address.to_owned())
}

pub fn report(mut properties: Properties, diagnostics: &mut Diagnostics) {
    properties.refuse_unread();
    for (at, message) in properties.refusals {
        diagnostics.error(&at.file, at.node.position(), "unsupportedSetting", message);
    }
    for (at, message) in properties.differences {
        diagnostics.warning(&at.file, at.node.position(), "changedSetting", message);
    }
}

/// Checks the settings of Oracle's engine for one process, whose names follow `prefix`.
pub fn engine_settings(properties: &mut Properties, prefix: &str) {
    let tuning = "transaction oneWayDeliveryPolicy deliveryPersistPolicy inMemoryOptimization completionPersistPolicy \
                  completionPersistLevel auditLevel disableSensors sensorLocation sensorActionLocation largeDocumentThreshold \
                  keepGlobalVariables defaultInput testIntroduction expirationMaxRetry expirationRetryDelay idempotent \
                  reenableAggregationOnComplete relaxBpelAssignRules relaxTypeChecking relaxXPathQName";
    tuning.split_whitespace().for_each(|name| properties.cosmetic(&format!("{prefix}{name}")));
    properties.differs(&format!("{prefix}syncMaxWaitTime"), "a caller waits as long as it does for any other process");
    properties.only(&format!("{prefix}validateXML"), &["false", "none"], "check the message with <validate>");
    properties.only(&format!("{prefix}disableAsserts"), &["false"], "remove the assertions");
}

pub struct Wiring<'a> {
    pub bundle: &'a Bundle,
    pub source: &'a ProcessDocument,
    pub definitions: &'a Definitions,
    pub settings: &'a mut Settings,
    pub diagnostics: &'a mut Diagnostics,
}

impl Wiring<'_> {
    pub fn describe(&mut self, component: &SourceNode, interface: Option<&SourceNode>) {
        self.settings.entries.push(component.clone());
        let mut properties = Properties::default();
        for owner in interface.into_iter().chain([component]) {
            for property in owner.node.members_named("property") {
                let name = property.token("name").filter(|name| name.starts_with("bpel.config."));
                name.iter().for_each(|name| properties.add(&owner.at(&property), name, property.text().trim()));
            }
        }
        engine_settings(&mut properties, "bpel.config.");
        report(properties, self.diagnostics);
        for link in self.source.constructs().iter().filter(|node| node.local_name() == "partnerLink") {
            let name = link.token("name").unwrap_or_default();
            let ends = ends(component, name);
            for (end, is_target) in &ends {
                if let Some((other, theirs)) = end.split_once('/') {
                    // A callback that several callers could get goes by their `ReplyTo`.
                    let file = sibling(component, &["component"], other).and_then(|it| process_file(self.bundle, &it));
                    let peer =
                        file.filter(|_| *is_target || ends.len() == 1).map(|file| (file.into(), theirs.to_owned()));
                    self.add(link, Setting { peer, ..Setting::of_role(component.clone(), name, "partnerRole") });
                } else if let Some(outer) = sibling(component, &["service", "reference"], end) {
                    self.outer(link, &outer);
                }
            }
        }
    }

    fn add(&mut self, link: &Node, setting: Setting) {
        self.settings.links.extend(link.attribute(setting.role).map(|_| setting));
    }

    fn outer(&mut self, link: &Node, outer: &SourceNode) {
        let (name, is_service) = (link.token("name").unwrap_or_default(), outer.node.local_name() == "service");
        let role = if is_service { "myRole" } else { "partnerRole" };
        let is_rebound = self
            .settings
            .of(name, role)
            .any(|it| it.url.is_some() || it.endpoint.is_some() || it.destination.is_some());
        for binding in outer.node.members().filter(|it| it.local_name().starts_with("binding.")).map(|it| outer.at(&it))
        {
            let (mut setting, mut properties) = (Setting::of_role(binding.clone(), name, role), Properties::default());
            match binding.node.local_name() {
                "binding.ws" => {
                    add_properties(&mut properties, &binding);
                    self.web_service(outer, &mut setting, &mut properties);
                    if is_rebound {
                        (setting.url, setting.endpoint) = (None, None);
                        setting.port.take_if(|(service, _)| !self.definitions.services.contains_key(service));
                    }
                    report(properties, self.diagnostics);
                }
                // Its other properties are the adapter's.
                "binding.jca" => {
                    add_properties(&mut properties, &binding);
                    setting.retry = retries(&mut properties).filter(|_| !is_service);
                }
                _ if is_rebound => continue,
                other => {
                    let instead = match (other, is_service) {
                        ("binding.rest", false) => "call the API from a process of the compact language",
                        (_, true) => "offer it by SOAP, with <binding.ws>, or by Baton's own API",
                        (_, false) => "call it by SOAP, with <binding.ws>",
                    };
                    let message = format!("<{other}> is not supported; {instead}, or bind `{name}` in baton.xml");
                    self.diagnostics.error(&binding.file, binding.node.position(), "unsupportedBinding", message);
                }
            }
            self.add(link, setting);
        }
    }

    fn web_service(&self, outer: &SourceNode, setting: &mut Setting, properties: &mut Properties) {
        let (binding, name) = (setting.origin.clone(), outer.node.token("name").unwrap_or_default());
        let is_secured = self
            .settings
            .of(&setting.partner_link, setting.role)
            .any(|it| it.soap.security.is_some() || it.endpoint.is_some());
        let mut signs_in = false;
        for policy in binding.node.elements().filter(|it| it.local_name() == "PolicyReference") {
            let is_disabled = policy.attributes().any(|it| it.local_name() == "status" && it.value() == "disabled");
            match policy
                .token("URI")
                .unwrap_or_default()
                .trim_start_matches("oracle/")
                .replace("_over_ssl", "")
                .as_str()
            {
                uri if is_disabled || uri.starts_with("no_") || uri == "log_policy" => {}
                "wsmtom_policy" => setting.soap.mtom = Some(true),
                "wsaddr_policy" => setting.soap.addressing = Some(Some(AddressingVersion::V10)),
                "wss_username_token_service_policy" | "wss_username_token_client_policy" => {
                    let timestamp = policy.token("URI").is_some_and(|uri| uri.contains("_over_ssl"));
                    (setting.soap.security, signs_in) = (Some(Security { username_token: true, timestamp }), true);
                }
                "wss_http_token_client_policy" => signs_in = true,
                _ if is_secured => {}
                uri => {
                    let instead =
                        "give the partner link its `security`, or an `endpoint` with credentials, in baton.xml";
                    properties
                        .refuse::<()>(&binding.at(&policy), format!("the policy `{uri}` is not supported; {instead}"));
                }
            }
        }
        properties.cosmetic(
            "weblogic.wsee.wsat.transaction.flowOption weblogic.wsee.wsat.transaction.version oracle.webservices.httpConnTimeout \
             oracle.webservices.local.optimization oracle.webservices.preemptiveBasicAuth oracle.soa.ws.outbound.omitWSA \
             streamIncomingAttachments streamOutgoingAttachments oracle.webservices.donotChunk \
             oracle.webservices.chunkSize",
        );
        if setting.role == "myRole" {
            properties.cosmetic("oracle.soa.uddi.serviceKey");
            let composite = outer.node.parent().and_then(|it| it.token("name").map(str::to_owned)).unwrap_or_default();
            return setting.paths.push(format!("/soa-infra/services/default/{composite}/{name}"));
        }
        if properties.flag("oracle.soa.ws.outbound.omitWSA") == Some(true) {
            setting.soap.addressing = Some(None);
        }
        for secret in ["oracle.webservices.auth", "javax.xml.ws.security.auth"] {
            signs_in |= properties.text(&format!("{secret}.username")).is_some();
            properties.cosmetic(&format!("{secret}.password"));
        }
        signs_in |= properties.text("csf-key").is_some();
        setting.timeout = properties
            .number("oracle.webservices.httpReadTimeout")
            .map(Span::from_millis)
            .filter(|it| it.is_positive());
        let location = binding.node.token("location").and_then(|it| service_address(it.split_whitespace().next()?));
        let given = properties
            .read("endpointURI", |url| soap::is_http(url).then(|| url.to_owned()).ok_or("expected an HTTP URL"));
        match signs_in {
            true => setting.endpoint = Some((names::endpoint(name).into(), String::new())),
            false => setting.url = given.or(location),
        }
        let has_address = setting.url.is_some() || setting.endpoint.is_some();
        setting.port = binding
            .node
            .token("port")
            .and_then(port)
            .filter(|it| !has_address || self.definitions.services.contains_key(&it.0));
    }
}

/// Reads `NAMESPACE#wsdl.endpoint(SERVICE/PORT)`.
fn port(text: &str) -> Option<(QName, Option<String>)> {
    let (namespace, rest) = text.rsplit_once("#wsdl.endpoint(")?;
    let (service, port) = rest.strip_suffix(')')?.split_once('/')?;
    Some((QName::new(namespace, service), Some(port.to_owned())))
}
