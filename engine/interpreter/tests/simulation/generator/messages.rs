//! The activities that take messages.

use super::{Generator, Site, sequence};
use crate::{
    script::{Group, Operation, Role},
    syntax::Type,
};

impl Generator {
    pub(super) fn operation(&mut self, role: Role, replies: bool) -> String {
        let name = self.id("o");
        self.script.operations.insert(name.clone(), Operation { role, replies });
        name
    }

    /// A one-way operation, which other activities may compete for.
    pub(super) fn awaited(&mut self) -> String {
        if self.one_in(3) { "any".into() } else { self.operation(Role::Awaited, false) }
    }

    /// Each branch marks that it `won`, and the pick that it has been `picked`.
    pub(super) fn pick(&mut self, place: &Site) -> String {
        let (language, id, name) = (self.language, self.id("p"), self.name());
        let (messages, mut branches) = (self.rng.u32(1..3), String::new());
        for branch in 0..messages + self.rng.u32(..3) {
            let body = sequence(&(self.mark("won", &format!("{id}.{branch}"), place) + &self.block(place)));
            branches += &if branch < messages {
                let operation = if branch == 0 { self.awaited() } else { self.operation(Role::Awaited, false) };
                language.inbound("onMessage", "", &operation, "last") + &body + "</onMessage>"
            } else {
                language.timer("onAlarm", "", "for", self.seconds(0)) + &body + "</onAlarm>"
            };
        }
        if self.edited_one_in(4) {
            let body = self.mark("won", &format!("{id}.new"), place);
            branches += &(language.timer("onAlarm", "", "for", 1) + &body + "</onAlarm>");
        }
        format!("\n<pick{name}>{branches}</pick>{}", self.mark("picked", &id, place))
    }

    /// The reply echoes the request.
    pub(super) fn request(&mut self, place: &Site) -> String {
        let (language, message, operation) = (self.language, self.id("m"), self.operation(Role::Awaited, true));
        self.holder(place, &language.variable(&message, Type::Message, ""), |this, place| {
            let receive = language.inbound("receive", &this.name(), &operation, &message) + "</receive>";
            receive + &this.block(place) + &language.reply(&this.name(), &operation, &message)
        })
    }

    /// The activities for each message, which begin with a mark of this kind.
    fn for_message(&mut self, kind: &str, message: &str, token: &str, place: &Site) -> String {
        let inner = Site { group: Group { name: message.into(), level: place.level }, ..self.within(place, token) };
        let tag =
            self.language.assign(&format!(r#" name="{token}""#), token, &self.language.tagged(&place.token, message));
        tag + &self.mark(kind, message, &inner) + &self.block(&inner)
    }

    /// It marks each `part`, and then what it has `gathered`.
    pub(super) fn aggregate(&mut self, place: &Site) -> String {
        let (language, message, token, all) = (self.language, self.id("m"), self.id("t"), self.id("v"));
        let variables = [&message, &token, &all].map(|name| language.variable(name, Type::Text, "")).concat();
        self.holder(place, &variables, |this, place| {
            let (replies, name, seconds) = (this.one_in(3), this.name(), this.seconds(1));
            let operation = this.operation(Role::Optional, replies);
            let ending = this.rng.choice(["timeout", "idle"]).unwrap();
            let count = this.rng.choice(["", r#" count="2""#, r#" count="{$box.three}""#]).unwrap();
            let attributes =
                format!(r#"{name} into="{all}" collect="${message} + $box.nothing" {ending}="{seconds}s"{count}"#);
            let mut content = match this.rng.u32(..4) {
                0 => "<condition>$box.flag</condition>".into(),
                1 => language.inbound("closedBy", "", &this.operation(Role::Optional, false), "last") + "</closedBy>",
                _ => String::new(),
            };
            if this.edited_one_in(4) {
                content.clear();
            }
            content += &this.for_message("part", &message, &token, place);
            if replies {
                content += &language.reply(&this.name(), &operation, &message);
            }
            format!(
                r#"{}{content}</aggregate><log name="gathered.{message}">${} + " " + ([${all}[]?.tag] | add)</log>"#,
                language.inbound("aggregate", &attributes, &operation, &message),
                place.token
            )
        })
    }

    /// It marks each message that is `released`.
    pub(super) fn resequence(&mut self, place: &Site) -> String {
        let (language, message, token) = (self.language, self.id("m"), self.id("t"));
        let variables = [&message, &token].map(|name| language.variable(name, Type::Text, "")).concat()
            + &format!(r#"<correlationSet name="{message}"/>"#);
        self.holder(place, &variables, |this, place| {
            let (name, operation, idle) = (this.name(), this.operation(Role::Sequenced, false), this.seconds(2));
            let start = this.rng.choice(["1", "first", "{$box.one}"]).unwrap();
            let gap = this.rng.choice(["1s", "{$box.span}"]).unwrap();
            let buffer = this.rng.choice(["1", "{$box.three}"]).unwrap();
            let attributes = format!(
                r#"{name} position=".body.position" start="{start}" gap="{gap}" buffer="{buffer}" idle="{idle}s" rejects="rejects""#
            );
            let body = this.for_message("released", &message, &token, place);
            // Each needs a set of its own.
            let set = format!(r#"set="{message}""#);
            let open = language.inbound("resequence", &attributes, &operation, &message).replace(r#"set="id""#, &set);
            let claim = format!(r#"<correlation {set} key=".body.id" initiate="yes"/><body>$input</body>"#);
            format!(r#"<send{} queue="out">{claim}</send>{open}{body}</resequence>"#, this.name())
        })
    }
}
