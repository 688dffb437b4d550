//! Flows. A link leads from anywhere in one branch to anywhere in a later one, so none closes a cycle.

use super::{Generator, Site};

pub struct End {
    link: String,
    is_source: bool,
    /// The edited version has no such link.
    is_dropped: bool,
}

impl Generator {
    pub(super) fn flow(&mut self, place: &Site) -> String {
        let (name, suppress, count) = (self.name(), if self.one_in(4) { "no" } else { "yes" }, self.rng.usize(2..4));
        let mut links = Vec::new();
        for (from, to) in [(0, 1), (0, 2), (1, 2)] {
            if to < count && self.script.has_links && !self.one_in(4) {
                links.push((from, to, self.id("l"), self.edited_one_in(8)));
            }
        }
        let mut branches = Vec::new();
        for branch in 0..count {
            let own: Vec<_> = links.iter().filter(|(from, to, ..)| branch == *from || branch == *to).collect();
            self.pending.extend(own.iter().map(|(from, _, link, is_dropped)| {
                Some(End { link: link.clone(), is_source: *from == branch, is_dropped: *is_dropped })
            }));
            let block = self.block(place);
            let unplaced = self.pending.split_off(self.pending.len() - own.len());
            branches
                .push(format!("<sequence>{}{block}</sequence>", self.spell(unplaced.into_iter().flatten().collect())));
        }
        self.rng.shuffle(&mut branches);
        let kept = links.iter().filter(|(.., is_dropped)| !is_dropped);
        let links = around("links", kept.map(|(_, _, link, _)| format!(r#"<link name="{link}"/>"#)).collect());
        format!("\n<flow{name} suppressJoinFailure=\"{suppress}\">{links}{}</flow>", branches.concat())
    }

    /// The `targets` and `sources` of an activity here.
    pub(super) fn link_ends(&mut self, place: &Site) -> String {
        let mut ends = Vec::new();
        for (index, pending) in self.pending.iter_mut().enumerate() {
            ends.extend(pending.take_if(|end| {
                index >= if end.is_source { place.no_sources } else { place.no_targets } && self.rng.u32(..4) == 0
            }));
        }
        self.spell(ends)
    }

    fn spell(&mut self, ends: Vec<End>) -> String {
        let (mut targets, mut sources) = (String::new(), String::new());
        for End { link, is_source, is_dropped } in ends {
            let condition =
                around("transitionCondition", if self.one_in(3) { self.language.flag() } else { "" }.into());
            match (is_dropped, is_source) {
                (true, _) => {}
                (_, true) => sources += &format!(r#"<source linkName="{link}">{condition}</source>"#),
                (_, false) => targets += &format!(r#"<target linkName="{link}"/>"#),
            }
        }
        around("targets", targets) + &around("sources", sources)
    }
}

/// Nothing, if there is no content.
pub fn around(element: &str, content: String) -> String {
    if content.is_empty() { content } else { format!("<{element}>{content}</{element}>") }
}
