//! Configuration plans. One is applied to a deployment's files before they are compiled, and the result is what is stored.

use baton_model::{Value, bundle::Bundle, diagnostic::Diagnostics, value::XML};
use baton_xml::{Node, SourceNode};

use super::{composites, named_by, parsed, patch::Patch};

/// Where the command line puts the plan that it is given.
pub const CHOSEN: &str = "baton-plan.xml";
const ROOT: &str = "SOAConfigPlan";

fn chosen(bundle: &Bundle, diagnostics: &mut Diagnostics) -> Vec<SourceNode> {
    let named = |name: &'static str| {
        let files = bundle.files_of(None).filter(move |(file, _)| file.to_ascii_lowercase().ends_with(name));
        files.filter_map(|(file, _)| parsed(bundle, file))
    };
    let mut plans = Vec::from_iter(bundle.get(CHOSEN).map(|_| (CHOSEN.into(), parsed(bundle, CHOSEN), None)));
    if plans.is_empty() {
        for root in named("baton.xml").filter(|root| root.node.local_name() == "deployment") {
            let location = root.node.token("plan");
            plans.extend(location.map(|it| (it.to_owned(), named_by(bundle, &root, it), Some(root.clone()))));
        }
    }
    for unused in named(".xml").filter(|root| plans.is_empty() && root.node.local_name() == ROOT) {
        let message = "this configuration plan is not applied; name one with --plan, or with `plan` in baton.xml";
        diagnostics.warning(&unused.file, unused.node.position(), "unusedPlan", message);
    }
    let checked = plans.into_iter().filter_map(|(location, plan, at): (String, _, Option<SourceNode>)| {
        let plan = plan.filter(|plan| plan.node.local_name() == ROOT);
        if plan.is_none() {
            let (file, position) =
                at.as_ref().map_or((CHOSEN, baton_xml::Position::START), |at| (&at.file, at.node.position()));
            diagnostics.error(
                file,
                position,
                "descriptor",
                format!("expected `{location}` to be a file whose root is <{ROOT}>"),
            );
        }
        plan
    });
    checked.collect()
}

pub fn apply(bundle: &Bundle, diagnostics: &mut Diagnostics) -> Option<Bundle> {
    let is_oracles = |file: &str| ["composite.xml", "baton.xml", CHOSEN].iter().any(|name| file.ends_with(name));
    if !bundle.files_of(None).any(|(file, _)| is_oracles(file)) {
        return None;
    }
    let plans = chosen(bundle, diagnostics);
    let mut changed = (!plans.is_empty()).then(|| bundle.clone())?;
    for plan in plans {
        let mut applying = Applying { plan: &plan, diagnostics };
        for section in plan.node.elements() {
            match section.local_name() {
                "composite" => applying.composites(&section, &mut changed),
                "wsdlAndSchema" => applying.documents(&section, &mut changed),
                _ => applying.refuse(&section),
            }
        }
    }
    Some(changed)
}

/// Whether the `name` of an element of the plan takes this one. It may have `*`, and alternatives with `|` between them.
fn takes(selector: &Node, name: &str) -> bool {
    let fits = |pattern: &str| {
        let mut pieces = pattern.trim().split('*');
        let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
        let Some(last) = pieces.next_back() else { return rest.is_empty() };
        pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
    };
    selector.token("name").or(selector.token("type")).unwrap_or("*").split('|').any(fits)
}

/// What an element's `replace` and `searchReplace` children make of a value, if that is another.
fn replaced(rule: &Node, value: &str) -> Option<String> {
    let text = |node: &Node, name| node.member(name).map(|it| it.text().trim().to_owned()).unwrap_or_default();
    let changed = rule.elements().fold(value.to_owned(), |value, step| match step.local_name() {
        "replace" => step.text().trim().to_owned(),
        "searchReplace" if !text(&step, "search").is_empty() => {
            value.replace(&text(&step, "search"), &text(&step, "replace"))
        }
        _ => value,
    });
    (changed != value).then_some(changed)
}

/// Gives a file a new text, in the encoding that it declares.
fn rewrite(bundle: &mut Bundle, file: &str, change: impl FnOnce(&str) -> Option<String>) -> Option<()> {
    let text = change(&baton_xml::decode(bundle.get(file)?, None).ok()?)?;
    let content = Value::encoded(text.into(), XML).ok()?.body().1;
    *bundle = bundle.select(|other| (other != file).then_some(other));
    bundle.insert(file, content).ok()
}

struct Applying<'a> {
    plan: &'a SourceNode,
    diagnostics: &'a mut Diagnostics,
}

impl Applying<'_> {
    fn refuse(&mut self, rule: &Node) {
        let message = format!(
            "a plan's <{}> is not supported here; make that change in the project itself",
            rule.qualified_name()
        );
        self.diagnostics.error(&self.plan.file, rule.position(), "unsupportedSetting", message);
    }

    fn unmatched(&mut self, rule: &Node) {
        if let Some(name) = rule.token("name").filter(|name| !name.contains('*')) {
            let message = format!(
                "the deployment has no {} `{name}`, so this changes nothing; check the name",
                rule.local_name()
            );
            self.diagnostics.warning(&self.plan.file, rule.position(), "unusedPlan", message);
        }
    }

    fn composites(&mut self, section: &Node, bundle: &mut Bundle) {
        let taken =
            Vec::from_iter(composites(bundle).filter(|it| takes(section, it.node.token("name").unwrap_or_default())));
        if taken.is_empty() {
            self.unmatched(section);
        }
        for SourceNode { file, .. } in taken {
            rewrite(bundle, &file, |text| {
                let mut patch = Patch::new(text)?;
                self.element(section, &patch.root.clone(), &mut patch);
                Some(patch.finish())
            });
        }
    }

    /// A plan has the same structure as the composite that it changes.
    fn element(&mut self, rules: &Node, target: &Node, patch: &mut Patch) {
        for rule in rules.elements() {
            let name = rule.token("name").unwrap_or_default();
            match rule.local_name() {
                "property" if name.contains('*') => {
                    let all = target.members_named("property").filter_map(|it| it.token("name").map(str::to_owned));
                    for name in all.filter(|name| takes(&rule, name)) {
                        patch.property(target, &name, |value| replaced(&rule, value));
                    }
                }
                "property" => patch.property(target, name, |value| replaced(&rule, value)),
                "attribute" => patch.attribute(target, name, |value| replaced(&rule, value)),
                "import" => {
                    target
                        .members_named("import")
                        .for_each(|it| patch.attribute(&it, "location", |it| replaced(&rule, it)));
                }
                kind @ ("component" | "service" | "reference" | "callback" | "binding") => {
                    let is_taken = |it: &Node| match it.local_name().strip_prefix("binding.") {
                        Some(technology) => kind == "binding" && takes(&rule, technology),
                        None => it.local_name() == kind && takes(&rule, it.token("name").unwrap_or_default()),
                    };
                    let taken = Vec::from_iter(target.members().filter(is_taken));
                    if taken.is_empty() {
                        self.unmatched(&rule);
                    }
                    taken.iter().for_each(|inner| self.element(&rule, inner, patch));
                }
                // The wizard repeats the composite's own policies in a plan.
                "PolicyReference" if target.elements().any(|own| policy(&own) == policy(&rule)) => {}
                _ => self.refuse(&rule),
            }
        }
    }

    fn documents(&mut self, section: &Node, bundle: &mut Bundle) {
        let is_taken = |file: &&str| {
            let mut endings = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]).chain([*file]);
            [".wsdl", ".xsd", ".jca"].iter().any(|it| file.ends_with(it)) && endings.any(|name| takes(section, name))
        };
        section
            .elements()
            .filter(|it| !matches!(it.local_name(), "searchReplace" | "property"))
            .for_each(|it| self.refuse(&it));
        for file in Vec::from_iter(bundle.files_of(None).map(|it| it.0).filter(is_taken).map(str::to_owned)) {
            rewrite(bundle, &file, |text| {
                let text = section.members_named("searchReplace").fold(text.to_owned(), |text, step| {
                    let side = |name| step.member(name).map(|it| baton_xml::escape_text(it.text().trim()).into_owned());
                    let search = side("search").filter(|search| !search.is_empty());
                    search.map(|search| text.replace(&search, &side("replace").unwrap_or_default())).unwrap_or(text)
                });
                let Some(mut patch) = Patch::new(&text).filter(|_| file.ends_with(".jca")) else { return Some(text) };
                for rule in section.elements().filter(|it| it.local_name() == "property") {
                    let is_named = |it: &Node| {
                        it.local_name() == "property" && it.token("name").is_some_and(|it| takes(&rule, it))
                    };
                    for property in patch.root.descendants().filter(is_named) {
                        patch.attribute(&property, "value", |value| replaced(&rule, value));
                    }
                }
                Some(patch.finish())
            });
        }
    }
}

fn policy(reference: &Node) -> (Option<&str>, bool) {
    (reference.token("URI"), reference.attributes().any(|it| it.local_name() == "status" && it.value() == "disabled"))
}
