//! Random processes that use every kind of activity, nested in any way that compiles.

use fastrand::Rng;

use crate::harness::OURS;

pub const OPERATIONS: [&str; 3] = ["a", "b", "ask"];

#[derive(Clone, Copy, Default)]
struct Place {
    depth: u32,
    in_catch: bool,
    in_handler: bool,
    isolated: bool,
}

pub struct Generator {
    rng: Rng,
    names: u32,
}

impl Generator {
    /// What follows the start activity.
    pub fn process(seed: u64) -> String {
        let mut generator = Self { rng: Rng::with_seed(seed), names: 0 };
        let place = Place { depth: 4, ..Place::default() };
        let body = [generator.activity(place), generator.activity(place), generator.activity(place)].concat();
        format!(r#"<assign variable="n">0</assign><assign variable="text">"1"</assign>{body}"#)
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }

    fn flag(&mut self, one_in: u32) -> &'static str {
        if self.rng.u32(..one_in) == 0 { "yes" } else { "no" }
    }

    fn condition(&mut self) -> String {
        format!("$n % {} == 0", self.rng.u32(1..4))
    }

    fn block(&mut self, place: Place) -> String {
        (0..self.rng.u32(1..3)).map(|_| self.activity(place)).collect()
    }

    fn activity(&mut self, place: Place) -> String {
        if place.depth == 0 {
            return self.basic(place);
        }
        let inner = Place { depth: place.depth - 1, ..place };
        let (name, condition, seconds) = (self.name(), self.condition(), self.rng.u32(0..4));
        match self.rng.u32(..12) {
            0 => format!("<flow>{}{}</flow>", self.block(inner), self.block(inner)),
            1 => self.linked_flow(inner),
            2 => format!(
                "<if><condition>{condition}</condition>{}<else>{}</else></if>",
                self.block(inner),
                self.block(inner)
            ),
            3 => format!(
                r#"<scope><variable name="{name}">0</variable><while><condition>${name} != 2</condition>
                   <assign variable="{name}">${name} + 1</assign>{}</while></scope>"#,
                self.block(inner)
            ),
            4 => format!(
                r#"<forEach in="[1, 2]" variable="{name}" parallel="{}" timeout="{}s" collect="$n" into="all">
                   {}</forEach>"#,
                self.flag(2),
                seconds + 1,
                self.block(inner)
            ),
            5 => format!(
                r#"<pick><onMessage operation="a">{OURS}{}</onMessage><onAlarm for="{seconds}s">{}</onAlarm></pick>"#,
                self.block(inner),
                self.block(inner)
            ),
            6..10 => self.scope(inner),
            _ => self.basic(place),
        }
    }

    fn linked_flow(&mut self, place: Place) -> String {
        let (link, transition, suppress) = (self.name(), self.condition(), self.flag(2));
        let source = format!(
            r#"<empty><sources><source linkName="{link}"><transitionCondition>{transition}</transitionCondition>
               </source></sources></empty>"#
        );
        format!(
            r#"<flow suppressJoinFailure="{suppress}"><links><link name="{link}"/></links>
               <sequence><targets><target linkName="{link}"/></targets>{}</sequence>
               <scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>{}{source}{}</scope></flow>"#,
            self.block(place),
            self.block(place),
            self.block(place)
        )
    }

    fn scope(&mut self, place: Place) -> String {
        let isolated = if place.isolated { "no" } else { self.flag(5) };
        let place = Place { isolated: place.isolated || isolated == "yes", ..place };
        let small = Place { depth: place.depth.min(1), ..place };
        let (handler, catch) =
            (Place { in_handler: true, in_catch: false, ..small }, Place { in_handler: true, in_catch: true, ..small });
        let events = format!(r#"<eventHandlers><onEvent operation="b">{OURS}"#);
        let handlers = [
            ("<compensationHandler>", handler, "</compensationHandler>"),
            ("<terminationHandler>", handler, "</terminationHandler>"),
            match self.rng.bool() {
                true => ("<faultHandlers><catchAll>", catch, "</catchAll></faultHandlers>"),
                false => (r#"<faultHandlers><catch faultName="timeout">"#, handler, "</catch></faultHandlers>"),
            },
            match self.rng.bool() {
                true => (events.as_str(), small, "</onEvent></eventHandlers>"),
                false => (r#"<eventHandlers><onAlarm repeatEvery="3s">"#, small, "</onAlarm></eventHandlers>"),
            },
        ];
        let mut content = String::new();
        for (open, place, close) in handlers {
            if self.rng.bool() {
                content += &format!("{open}{}{close}", self.block(place));
            }
        }
        let interruptible = if self.rng.u32(..5) == 0 { "no" } else { "yes" };
        format!(
            r#"<scope isolated="{isolated}" interruptible="{interruptible}">{content}{}</scope>"#,
            self.block(place)
        )
    }

    fn basic(&mut self, place: Place) -> String {
        match self.rng.u32(..20) {
            0 => r#"<throw faultName="a"><body>$input</body></throw>"#.into(),
            1 if place.in_catch => "<rethrow/>".into(),
            2..5 if place.in_handler => "<compensate/>".into(),
            5 | 6 => format!(r#"<wait for="{}s"/>"#, self.rng.u32(0..4)),
            7 => format!(r#"<receive operation="a" variable="last">{OURS}</receive>"#),
            8 => format!(
                r#"<sequence><receive operation="ask">{OURS}</receive><wait for="1s"/>
                   <reply operation="ask"><body>$n</body></reply></sequence>"#
            ),
            9 => r#"<invoke url="http://a.test/" retry="1s" variable="last"><body>$input</body></invoke>"#.into(),
            10 => r#"<invoke process="p" operation="o" timeout="2s"/>"#.into(),
            11 => r#"<invoke queue="work" timeout="2s" retry="1s"/>"#.into(),
            12 => r#"<send queue="out"><body>$n</body></send>"#.into(),
            13 => "<log>$text | tonumber</log>".into(),
            14 | 15 => format!(r#"<log>"{}"</log>"#, self.name()),
            _ => r#"<assign variable="n">$n + 1</assign>"#.into(),
        }
    }
}
