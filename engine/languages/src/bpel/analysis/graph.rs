//! A directed graph over numbered vertices. Walks keep their own stack, since a sequence may be very long.

pub(super) struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(vertices: usize) -> Self {
        Self { successors: vec![Vec::new(); vertices], predecessors: vec![Vec::new(); vertices] }
    }

    pub fn add(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    /// For each vertex, whether it is one of `roots` or a path leads to it from one.
    pub fn reachable(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut seen = vec![false; self.successors.len()];
        for root in roots {
            walk(&self.successors, root, &mut seen, |_| {});
        }
        seen
    }

    /// For each vertex, a number that it shares with just the vertices on a cycle with it (Kosaraju's algorithm).
    pub fn components(&self) -> Vec<usize> {
        let count = self.successors.len();
        let (mut seen, mut finished) = (vec![false; count], Vec::with_capacity(count));
        for root in 0..count {
            walk(&self.successors, root, &mut seen, |vertex| finished.push(vertex));
        }
        seen.fill(false);
        let mut components = vec![0; count];
        for root in finished.into_iter().rev() {
            walk(&self.predecessors, root, &mut seen, |vertex| components[vertex] = root);
        }
        components
    }
}

/// Visits, depth first, what `root` leads to and is not yet seen. A vertex finishes after all that it leads to.
fn walk(edges: &[Vec<usize>], root: usize, seen: &mut [bool], mut finish: impl FnMut(usize)) {
    if std::mem::replace(&mut seen[root], true) {
        return;
    }
    let mut path = vec![(root, edges[root].iter())];
    while let Some((vertex, remaining)) = path.last_mut() {
        match remaining.find(|next| !seen[**next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, edges[next].iter()));
            }
            None => {
                finish(*vertex);
                path.pop();
            }
        }
    }
}
