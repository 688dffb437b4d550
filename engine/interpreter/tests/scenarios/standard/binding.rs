//! Descriptors, partners in the same deployment, and the sources that a process keeps.

use baton_model::{Destination, Span, Target, diagnostic::Severity};

use super::*;

fn target(run: &Run) -> String {
    match &run.effects.calls[0].call.target {
        Target::Http(request) => request.url.clone(),
        Target::Process { process, operation } => format!("{process} {operation}"),
        Target::Destination(to) | Target::OneWay(to) => to.to_string(),
        Target::Connector(request) => request.label.clone(),
    }
}

fn link(element: &str, partner_link: &str, service: &str) -> String {
    let port = service[..1].to_lowercase();
    format!(r#"<{element} partnerLink="{partner_link}"><service name="p:{service}" port="{port}"/></{element}>"#)
}

#[test]
fn a_partner_in_the_same_deployment_is_called_in_the_engine() {
    let stock = process("Stock", &format!("{START}{}{REPLY}", say("1")));
    let descriptor = |called: &str| {
        let (own, out, theirs) =
            (link("provide", "in", "Front"), link("invoke", "out", called), link("provide", "in", "Back"));
        odes(&format!(r#"<process name="p:Shop">{own}{out}</process><process name="Stock">{theirs}</process>"#))
    };
    let called = |files: &[(&str, &str)]| target(&run(INVOKE, &[&[("b.bpel", &*stock)], files].concat()));
    assert_eq!(called(&[PORTS, ("deploy.xml", &descriptor("Back"))]), "Stock in/place");
    assert_eq!(called(&[PORTS, ("deploy.xml", &descriptor("Front"))]), "Shop in/place");
    assert_eq!(called(&[]), "Stock in/place");
    // With two services and no descriptor, nothing says which of them `Stock` is.
    assert_eq!(called(&[PORTS]), "http://back.invalid/back");
    let explicit = ours(r#"<invoke partnerLink="out" url="http://else.invalid/"/>"#);
    assert_eq!(called(&[("baton.xml", &explicit)]), "http://else.invalid/");

    let copy = r#"<assign><copy><from>'http://back.invalid/back'</from><to partnerLink="out"/></copy></assign>"#;
    let files = [PORTS, ("b.bpel", &stock), ("deploy.xml", &descriptor("Front"))];
    assert_eq!(target(&run(&format!("{copy}{INVOKE}"), &files)), "Stock in/place");
}

#[test]
fn a_process_keeps_the_files_that_it_needs_and_no_others() {
    let descriptor = ours(r#"<invoke partnerLink="out" timeout="2s"/>"#);
    let files = [PORTS, ("baton.xml", &descriptor), ("notes.txt", "hello"), ("other.xml", "<other/>")];
    let deployment = try_deploy(&format!("{START}{INVOKE}{REPLY}"), &files).unwrap();
    let kept: Vec<_> = deployment.processes[0].sources.files().map(|(path, _)| path).collect();
    assert_eq!(kept, ["a.bpel", "baton.xml", "ports.wsdl", "shop.wsdl", "types/shop.xsd"]);
}

#[test]
fn a_timeout_and_retries_apply_to_an_operation_before_its_partner_link() {
    let descriptor = ours(
        r#"<invoke partnerLink="out" url="http://x.invalid/" timeout="1s" retry="7s"/>
           <invoke partnerLink="out" operation="place" timeout="2s"/>"#,
    );
    let mut run = run(INVOKE, &[("baton.xml", &descriptor)]);
    assert_eq!(run.effects.calls[0].timeout, Span::from_secs(2));
    assert_eq!(run.end_call(0, Outcome::TimedOut).wake_at(), Some(7000));
}

#[test]
fn a_queued_message_correlates_on_its_correlation_id_and_is_answered_at_its_reply_to() {
    let descriptor = ours(
        r#"<provide partnerLink="in" operation="place" queue="orders"/>
           <provide partnerLink="in" operation="amend" queue="changes"/>
           <invoke partnerLink="out" operation="amend" topic="news"/><correlationSet name="id" key="correlationId"/>"#,
    );
    let used = r#"<correlations><correlation set="id"/></correlations>"#;
    let activities = format!(
        r#"{START}<invoke partnerLink="out" operation="amend" inputVariable="order">{used}</invoke>
           <receive partnerLink="in" operation="amend" variable="copy">{used}</receive>{}{REPLY}"#,
        say("'done'")
    );
    let queued = |queue: &str, id: &str| {
        let mut message = delivery("", xml(ORDER)).message;
        (message.return_to, message.fields.correlation_id) = (None, Some(id.into()));
        message.fields.reply_to = Destination::queue("answers").ok();
        Delivery { channel: Channel::Queue(queue.into()), message }
    };
    let mut run = World::new(deploy(&activities, &[("baton.xml", &descriptor)])).start(queued("orders", "55"));
    let sent = &run.effects.sends[0];
    assert_eq!(
        (sent.to.to_string().as_str(), sent.message.fields.correlation_id.as_deref()),
        ("/topic/news", Some("55"))
    );
    assert!(!run.accepts(&queued("changes", "7")));
    assert_eq!(run.deliver(queued("changes", "55")).outcome(), "done");
    let to = Destination::queue("answers").unwrap();
    assert_eq!(run.effects.replies[0].0, ReturnAddress::Destination { to, correlation_id: "55".into() });
}

#[test]
fn a_request_through_a_queue_is_answered_with_the_output_or_a_declared_fault() {
    let descriptor = ours(r#"<invoke partnerLink="out" operation="place" queue="stock"/>"#);
    for (element, expected) in [("answer", "text"), ("refusal", "!refused")] {
        let mut run = run(INVOKE, &[("baton.xml", &descriptor)]);
        assert_eq!(target(&run), "/queue/stock");
        assert_eq!(
            run.answer_last(200, &format!(r#"<{element} xmlns="urn:shop">text</{element}>"#)).outcome(),
            expected
        );
    }
}

#[test]
fn a_mistake_in_our_descriptor_refuses_the_deployment_and_is_named() {
    for (descriptor, expected) in [
        (ours(r#"<provide partnerLink="out" url="http://x.invalid/"/>"#), "no partner link `out` with `myRole`"),
        (ours(r#"<provide partnerLink="in" operation="plase" queue="q"/>"#), "the operation `plase`"),
        (ours(r#"<provide partnerLink="in" queue="q"/>"#), "add `operation`"),
        (ours(r#"<invoke partnerLink="out" url="ftp://x"/>"#), "starts with http://"),
        (ours(r#"<invoke partnerLink="out" timeout="soon"/>"#), "in `timeout`"),
        (ours(r#"<invoke partnerLink="out" retries="3"/>"#), "no attribute `retries`"),
        (ours(r#"<correlationSet name="ids" key="correlationId"/>"#), "no correlation set `ids`"),
        (ours("").replace("Shop", "Shoq"), "did you mean `Shop`?"),
        ("<deployment/>".into(), "urn:baton:deployment"),
    ] {
        let found = try_deploy(&format!("{START}{REPLY}"), &[("baton.xml", &descriptor)]).unwrap_err();
        assert!(found.iter().any(|it| it.severity == Severity::Error && it.message.contains(expected)), "{found:#?}");
    }
}

#[test]
fn what_is_ignored_in_odes_descriptor_is_named_in_a_warning() {
    let entries = link("provide", "in", "Front") + &link("invoke", "out", "Back");
    let settings = "<active>true</active><in-memory>true</in-memory><cleanup on='always'/>";
    let descriptor = odes(&format!(r#"<process name="p:Shop">{settings}{entries}</process>"#));
    let warnings = try_deploy(&format!("{START}{REPLY}"), &[PORTS, ("deploy.xml", &descriptor)]).unwrap().warnings;
    let named: Vec<_> = warnings.iter().map(|warning| warning.message.split(' ').next().unwrap()).collect();
    assert_eq!(named, ["`in-memory`", "`cleanup`"]);
}
