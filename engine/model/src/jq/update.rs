//! The operators and functions that change a value: `|=` and its kin, `setpath` and `delpaths`.
//!
//! As in jq, all paths are found before anything changes, and what is to be deleted goes last.

use jaq_core::{
    Bind, Cv, Error, RunPtr, ValR, ValX,
    box_iter::box_once,
    native::{Filter, bome, unary, v},
};
use jaq_json::Val;

use super::{
    Metered,
    datum::Datum,
    meter,
    origin::{Origin, Step},
    paths,
};
use crate::value::edit::Operation;

pub fn natives() -> [Filter<RunPtr<Metered>>; 4] {
    [
        ("!update", [Bind::Fun(()), Bind::Fun(())].into(), |cv| box_once(update(cv, true))),
        ("!replace", [Bind::Fun(()), Bind::Fun(())].into(), |cv| box_once(update(cv, false))),
        ("setpath", v(2), |mut cv| {
            let (value, path) = (cv.0.pop_var(), cv.0.pop_var());
            bome(steps(&path.json).and_then(|path| set(cv.1, path, value, Origin::Computed)))
        }),
        ("delpaths", v(1), |cv| {
            unary(cv, |root, paths| {
                delete(root, &steps(&paths.json)?.iter().map(steps).collect::<Result<Vec<_>, _>>()?)
            })
        }),
    ]
}

/// Each value at a path becomes the first that the change yields for it, or is deleted if that yields none.
fn update(mut cv: Cv<'_, Metered>, may_delete: bool) -> ValX<'_, Datum> {
    let ((change, change_context), (selection, context)) = (cv.0.pop_fun(), cv.0.pop_fun());
    let (mut root, mut selected, mut emptied) = (cv.1, Vec::new(), Vec::new());
    for found in selection.paths((context, (root.clone(), Default::default()))) {
        let mut path: Vec<Val> = found?.1.iter().map(|step| step.json.clone()).collect();
        meter::allocate_items(path.len() + 3);
        Datum::check_depth(path.len());
        path.reverse();
        selected.push(path);
    }
    if !selected.is_empty() {
        root.origin = root.origin.prepare(&mut root.json);
    }
    for path in &selected {
        // A slice is a step that leads no deeper.
        let levels = path.iter().filter(|step| !matches!(step, Val::Obj(_))).count();
        let part = |root: &Datum, json| Datum::new(json, root.depth().saturating_sub(levels));
        let old = paths::take(&mut root.json, path).map_err(Error::str)?;
        // A later path may lead into what is to be deleted. Otherwise the change gets the only reference.
        let kept = (may_delete && selected.len() > 1 && !matches!(old, Val::Null)).then(|| part(&root, old.clone()));
        let mut old = part(&root, old);
        let taken = root.origin.taken(path, &old.json);
        old.origin = taken;
        let new = change.run((change_context.clone(), old)).next().transpose()?;
        if new.is_none() {
            emptied.push(path.as_slice());
        }
        if let Some(value) = new.or(kept) {
            root = set(root, path, value, taken)?;
        }
    }
    Ok(if emptied.is_empty() { root } else { delete(root, &emptied)? })
}

/// `taken` is the origin of what an update has taken from that place.
fn set(mut root: Datum, path: &[Val], value: Datum, taken: Origin) -> ValR<Datum> {
    meter::step();
    Datum::check_depth(path.len());
    let depth = root.depth().max(path.len() + value.depth());
    let before = root.origin.prepare(&mut root.json);
    let origin = before.put_back(path, taken, value.origin);
    let operand = if origin.is_none() && before != Origin::Computed { value.json.clone() } else { Val::Null };
    let padding = paths::set(&mut root.json, path, value.json).map_err(Error::str)?;
    let step = || Step { operation: Operation::Set, path: path.to_vec(), operand, padding };
    let mut root = Datum::new(root.json, depth);
    root.origin = origin.unwrap_or_else(|| before.after(step));
    Ok(root)
}

fn delete(mut root: Datum, doomed: &[&[Val]]) -> ValR<Datum> {
    let (depth, before) = (root.depth(), root.origin.prepare(&mut root.json));
    paths::delete(&mut root.json, doomed).map_err(Error::str)?;
    let operand = || doomed.iter().map(|path| Val::from_iter(path.iter().cloned())).collect();
    let mut root = Datum::new(root.json, depth);
    root.origin =
        before.after(|| Step { operation: Operation::Delete, path: Vec::new(), operand: operand(), padding: 0 });
    Ok(root)
}

fn steps(path: &Val) -> ValR<&[Val], Datum> {
    match path {
        Val::Arr(steps) => Ok(steps),
        other => Err(Error::typ(Datum::measured(other.clone()), "array")),
    }
}
