//! 10g's `bpel.xml`: the address and the properties of each partner link.

use baton_model::{Span, diagnostic::Diagnostics, soap};
use baton_xml::SourceNode;

use super::wires::{add_properties, engine_settings, report, service_address};
use crate::bpel::{
    compile::adapter::{Properties, names},
    descriptor::{Setting, Settings},
    document::ProcessDocument,
};

/// The properties of a partner link, and those of the agent that activates it.
pub fn bindings(process: &SourceNode, link: &str) -> Vec<SourceNode> {
    let own = process.node.listed("partnerLinkBindings").filter(|it| it.token("name") == Some(link));
    let agents = process.node.listed("activationAgents").filter(|it| it.token("partnerLink") == Some(link));
    own.chain(agents).map(|it| process.at(&it)).collect()
}

pub const OF_EVERY_LINK: &str = "wsdlLocation wsdlRuntimeLocation portType optSoapShortcut preferredPort nonBlockingInvoke \
                                 idempotent retryMaxCount retryInterval clusterGroupId transaction";

pub fn describe(
    process: &SourceNode,
    source: &ProcessDocument,
    settings: &mut Settings,
    diagnostics: &mut Diagnostics,
) {
    settings.entries.push(process.clone());
    let mut properties = Properties::default();
    process.node.members_named("configurations").for_each(|it| add_properties(&mut properties, &process.at(&it)));
    engine_settings(&mut properties, "");
    report(properties, diagnostics);
    for agent in process.node.listed("activationAgents") {
        if let Some(class) = agent.token("className").filter(|class| !class.ends_with("JCAActivationAgent")) {
            let message = format!("`{class}` is not supported; start the process from one of the compact language");
            diagnostics.error(&process.file, agent.position(), "unsupportedBinding", message);
        }
    }
    let mut has_path = false;
    for link in source.constructs().iter().filter(|node| node.local_name() == "partnerLink") {
        let name = link.token("name").unwrap_or_default();
        let found = bindings(process, name);
        let Some(binding) = found.first() else { continue };
        // The first partner link on which it is called is the process's own service.
        if link.attribute("myRole").is_some() && found.len() == 1 && !std::mem::replace(&mut has_path, true) {
            let path = format!("/orabpel/default/{}", process.node.token("id").unwrap_or(source.name()));
            let paths = vec![format!("{path}/1.0"), path];
            settings.links.push(Setting { paths, ..Setting::of_role(binding.clone(), name, "myRole") });
        }
        let mut properties = Properties::default();
        add_properties(&mut properties, binding);
        let mut setting = Setting::of_role(binding.clone(), name, "partnerRole");
        setting.timeout =
            properties.number::<u32>("timeout").filter(|it| *it > 0).map(|it| Span::from_millis(i64::from(it) * 1000));
        let interval = Span::from_millis(i64::from(properties.number::<u32>("retryInterval").unwrap_or(60)) * 1000);
        setting.retry = properties.number::<u8>("retryMaxCount").map(|count| vec![interval; count.into()]);
        let described =
            ["wsdlRuntimeLocation", "wsdlLocation"].into_iter().find_map(|it| service_address(&properties.text(it)?));
        let url = properties.text("location").and_then(|it| it.split_whitespace().next().map(str::to_owned));
        let signs_in = ["basicUsername", "httpUsername", "wsseUsername"].map(|it| properties.text(it).is_some());
        if properties.text("wsseHeaders").is_some() {
            setting.soap.security = Some(soap::security::Security { username_token: true, timestamp: false });
        }
        if settings.of(name, "partnerRole").all(|it| it.url.is_none() && it.endpoint.is_none()) {
            match signs_in.contains(&true) {
                true => setting.endpoint = Some((names::endpoint(name).into(), String::new())),
                false => setting.url = url.filter(|url| soap::is_http(url)).or(described),
            }
        }
        properties.only("validateXML", &["false", "none"], "check the message with <validate>");
        properties.cosmetic(OF_EVERY_LINK);
        properties.cosmetic("basicHeaders basicPassword httpPassword wssePassword");
        // An adapter reads the other properties of its partner link.
        if setting.url.is_some() || setting.endpoint.is_some() {
            properties.refuse_unread();
        }
        for (at, message) in properties.refusals {
            diagnostics.error(&at.file, at.node.position(), "unsupportedSetting", message);
        }
        settings.links.extend(link.attribute("partnerRole").map(|_| setting));
    }
}
