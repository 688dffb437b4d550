//! Random valid processes, in either language, that use every kind of activity and mark what they do.
//!
//! One seed gives two versions. The edits of the second draw on a generator of their own, so all else is the same.

mod links;
mod messages;
mod scopes;

use fastrand::Rng;

use crate::{
    script::{Group, Operation, ROOT, Role, Script},
    syntax::{Language, Type},
};

/// Where an activity stands.
#[derive(Clone, Default)]
struct Site {
    depth: u32,
    /// The variable that has the token here, and how many parts that has.
    token: String,
    level: usize,
    group: Group,
    block: u32,
    in_catch: bool,
    in_handler: bool,
    is_isolated: bool,
    /// The pending ends of links below these indexes may not be placed here.
    no_sources: usize,
    no_targets: usize,
}

struct Generator {
    rng: Rng,
    edits: Option<Rng>,
    language: Language,
    numbers: u32,
    pending: Vec<Option<links::End>>,
    script: Script,
}

pub fn generate(seed: u64, is_edited: bool) -> Script {
    let mut rng = Rng::with_seed(seed);
    let language = if seed % 3 == 2 { Language::Bpel } else { Language::Compact };
    let script = Script { language, has_links: rng.bool(), is_named: rng.u32(..4) > 0, ..Script::default() };
    let edits = is_edited.then(|| Rng::with_seed(!seed));
    let mut generator = Generator { rng, edits, language, numbers: 0, pending: Vec::new(), script };
    generator.script.operations.insert("any".into(), Operation { role: Role::Awaited, replies: false });
    let group = Group { name: ROOT.into(), level: 0 };
    let place = Site {
        depth: generator.rng.choice([1, 2, 2, 2, 3, 3, 4]).unwrap(),
        token: "t".into(),
        group,
        ..Site::default()
    };
    Script { source: generator.process(&place), ..generator.script }
}

impl Generator {
    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn yes_one_in(&mut self, chances: u32) -> &'static str {
        if self.one_in(chances) { "yes" } else { "no" }
    }

    /// Never, in the first version.
    fn edited_one_in(&mut self, chances: u32) -> bool {
        self.edits.as_mut().is_some_and(|edits| edits.u32(..chances) == 0)
    }

    fn number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}{}", self.number())
    }

    /// The attribute, or nothing.
    fn name(&mut self) -> String {
        let name = self.id("n");
        if self.script.is_named { format!(r#" name="{name}""#) } else { String::new() }
    }

    fn seconds(&mut self, least: u32) -> u32 {
        self.rng.u32(least..4) + u32::from(self.edited_one_in(5))
    }

    fn mark(&self, kind: &str, subject: &str, place: &Site) -> String {
        self.language.mark(&format!("{kind}.{subject}"), &place.token)
    }

    /// A few activities, which need a sequence around them.
    fn block(&mut self, place: &Site) -> String {
        let place = Site { block: self.number(), ..place.clone() };
        (0..self.rng.u32(1..3)).map(|_| self.activity(&place)).collect()
    }

    fn sequence(&mut self, place: &Site) -> String {
        sequence(&self.block(place))
    }

    fn activity(&mut self, place: &Site) -> String {
        let (id, ends) = (self.id("a"), self.link_ends(place));
        let inner = &Site { depth: place.depth.saturating_sub(1), ..place.clone() };
        let is_compact = self.language == Language::Compact;
        let kind = if place.depth == 0 { 0 } else { self.rng.u32(..20) };
        let mut activity = match kind {
            2..8 => self.scope(inner, &ends),
            8..11 => self.flow(inner),
            11 => self.conditional(inner),
            12 => self.repetition(inner),
            13 => self.for_each(inner),
            14 | 15 => self.pick(inner),
            16 => self.request(inner),
            17 if is_compact => self.aggregate(inner),
            18 if is_compact => self.resequence(inner),
            _ => self.basic(place),
        };
        if !ends.is_empty() && !(2..8).contains(&kind) {
            activity = format!("<sequence>{ends}{activity}</sequence>");
        }
        if self.edited_one_in(10) {
            activity.insert_str(0, &self.mark("new", &id, place));
        }
        if self.edited_one_in(20) {
            activity += &(self.language.timer("wait", &format!(r#" name="{id}""#), "for", 1) + "</wait>");
        }
        activity
    }

    fn basic(&mut self, place: &Site) -> String {
        let (language, name, id) = (self.language, self.name(), self.id("b"));
        let activity = match (self.rng.u32(..24), language) {
            (0 | 1, _) => format!("\n<throw{name} faultName=\"{}oops\"/>", language.either("", "s:")),
            (2, _) if place.in_catch => format!("\n<rethrow{name}/>"),
            (3..5, _) if place.in_handler => format!("\n<compensate{name}/>"),
            (5, _) if self.one_in(8) => self.mark("exit", &id, place) + "<exit/>",
            (6..10, _) => language.timer("wait", &name, "for", self.seconds(0)) + "</wait>",
            (10..13, _) => language.inbound("receive", &name, &self.awaited(), "last") + "</receive>",
            (13..17, Language::Bpel) => format!(
                "\n<invoke{name} partnerLink=\"out\" operation=\"call\" inputVariable=\"input\" outputVariable=\"last\"/>"
            ),
            (13, _) => format!(
                "\n<invoke{name} url=\"http://partner.invalid/\" retry=\"1s\" variable=\"last\"><body>$input</body></invoke>"
            ),
            (14, _) => format!("\n<invoke{name} process=\"other\" operation=\"o\" timeout=\"{{$box.span}}\"/>"),
            (15, _) => format!("\n<invoke{name} queue=\"work\" timeout=\"2s\" retry=\"1s\"/>"),
            (16 | 17, Language::Compact) => format!("\n<send{name} queue=\"out\"><body>$box.one</body></send>"),
            (17, Language::Bpel) => language.assign(&name, "unset", "$unset + 1"),
            _ => self.mark("step", &id, place),
        };
        if self.edited_one_in(20) {
            "<empty/>".into()
        } else if self.edited_one_in(15) {
            let alarm = language.timer("onAlarm", "", "for", 1) + "<scope><empty/></scope></onAlarm>";
            format!(
                r#"<scope name="around.{id}"><eventHandlers>{alarm}</eventHandlers>{}</scope>"#,
                sequence(&activity)
            )
        } else {
            activity
        }
    }

    fn conditional(&mut self, place: &Site) -> String {
        let (name, flag) = (self.name(), self.language.flag());
        format!(
            "\n<if{name}><condition>{flag}</condition>{}<else>{}</else></if>",
            self.sequence(place),
            self.sequence(place)
        )
    }

    /// A place inside a loop or an event handler, where the variable `token` has one more part.
    fn within(&self, place: &Site, token: &str) -> Site {
        let barrier = self.pending.len();
        Site { token: token.into(), level: place.level + 1, no_sources: barrier, no_targets: barrier, ..place.clone() }
    }

    /// Counts a pass, and makes its token.
    fn count(&self, counter: &str, token: &str, outer: &str) -> String {
        let language = self.language;
        language.assign(&format!(r#" name="{counter}""#), counter, &format!("${counter} + 1"))
            + &language.assign(&format!(r#" name="{token}""#), token, &language.counted(outer, counter))
    }

    fn repetition(&mut self, place: &Site) -> String {
        let (language, name, counter, token) = (self.language, self.name(), self.id("c"), self.id("t"));
        let variables = language.variable(&counter, Type::Counter, "") + &language.variable(&token, Type::Text, "");
        self.holder(place, &variables, |this, place| {
            let body =
                sequence(&(this.count(&counter, &token, &place.token) + &this.block(&this.within(place, &token))));
            match this.rng.bool() {
                true => format!("\n<while{name}><condition>${counter} != 2</condition>{body}</while>"),
                false => format!("\n<repeatUntil{name}>{body}<condition>${counter} >= 2</condition></repeatUntil>"),
            }
        })
    }

    fn for_each(&mut self, place: &Site) -> String {
        let (language, name, item, token) = (self.language, self.name(), self.id("i"), self.id("t"));
        let (parallel, is_cut_short, seconds) = (self.yes_one_in(2), self.one_in(3), self.seconds(1));
        let group = Group { name: item.clone(), level: place.level + usize::from(parallel == "yes") };
        let body = self.block(&Site { group, ..self.within(place, &token) });
        if language == Language::Bpel {
            let variables = language.variable(&token, Type::Text, &language.counted(&place.token, &item));
            let enough =
                if is_cut_short { "<completionCondition><branches>1</branches></completionCondition>" } else { "" };
            return format!(
                "\n<forEach{name} counterName=\"{item}\" parallel=\"{parallel}\"><startCounterValue>0</startCounterValue>\
                 <finalCounterValue>1</finalCounterValue>{enough}<scope><variables>{variables}</variables>{}</scope></forEach>",
                sequence(&body)
            );
        }
        let timeout = if is_cut_short { format!(r#" timeout="{seconds}s""#) } else { String::new() };
        let collect = self.rng.choice(["$input", "$box.one"]).unwrap();
        format!(
            "\n<forEach{name} in=\"$box.items\" variable=\"{item}\" parallel=\"{parallel}\" collect=\"{collect}\" \
             into=\"results\"{timeout}>{}{body}</forEach>",
            language.assign(&format!(r#" name="{token}""#), &token, &format!("${} + ${item}", place.token))
        )
    }
}

fn sequence(activities: &str) -> String {
    format!("<sequence>{activities}</sequence>")
}
