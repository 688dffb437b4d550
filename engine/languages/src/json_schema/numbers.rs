//! Makes `boon`, which holds and divides numbers as binary floats, judge them by their decimal value.
//!
//! A number of up to 15 digits has a float to itself. A longer one is given a float near it that stands for no other
//! number, so that it is equal to the right ones only. `multipleOf` is checked here, as a `format` of our own.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    error::Error,
    sync::Arc,
};

use baton_model::{excerpt, value::number};
use boon::Format;
use jaq_json::Num;
use serde_json::{Number, Value as Json, json};

use super::walk::each_schema;

/// Any decimal of so many digits reads back from its nearest float.
const SAFE_DIGITS: u64 = 15;
const SAFE_INTEGER: usize = 1 << 53;

/// A format has no parameter. So the index of a divisor is spelled in binary by a run of these, which always pass.
const BITS: [Format; 2] =
    [Format { name: "baton:0", func: push_bit::<0> }, Format { name: "baton:1", func: push_bit::<1> }];
/// Ends such a run, and divides.
pub const MULTIPLE_OF: Format = Format { name: "baton:multipleOf", func: check_multiple };
pub const FORMATS: [Format; 3] = [BITS[0], BITS[1], MULTIPLE_OF];

thread_local! {
    /// Those of the validation that is running. A format is given no context.
    static CURRENT: RefCell<Numbers> = RefCell::default();
    /// The index as far as it has been spelled.
    static DIVISOR: Cell<usize> = const { Cell::new(0) };
}

/// The numbers of a schema, and in a copy of it those of one value too.
#[derive(Clone, Default)]
pub struct Numbers {
    divisors: Arc<Vec<Num>>,
    /// By the long number's canonical text.
    stand_ins: HashMap<String, f64>,
    /// By the stand-in's bits.
    originals: HashMap<u64, Num>,
    /// For the bits of a float that was taken, and a direction, the last that was given out in its place.
    furthest: HashMap<(u64, bool), f64>,
}

impl Numbers {
    pub fn convert(&mut self, exact: &Num) -> Result<Number, String> {
        if let Num::Int(whole) = exact
            && whole.unsigned_abs() <= SAFE_INTEGER
        {
            return Ok((*whole).into());
        }
        // Adding zero turns -0 into 0.
        let near = number::float(exact) + 0.0;
        if near.fract() == 0.0
            && let Some(whole) = number::whole(exact).filter(|whole| whole.unsigned_abs() <= SAFE_INTEGER)
        {
            return Ok(whole.into());
        }
        let is_short = matches!(exact, Num::Dec(text) if text.len() <= SAFE_DIGITS as usize && near.is_normal())
            || (is_short(near) && number::compare(exact, &Num::Float(near)).is_eq());
        let float = if is_short || !near.is_finite() { near } else { self.stand_in(exact, near) };
        Number::from_f64(float).ok_or_else(|| format!("{} is too large to validate", excerpt(exact)))
    }

    fn stand_in(&mut self, exact: &Num, near: f64) -> f64 {
        let text = number::canonical(exact);
        if let Some(known) = self.stand_ins.get(&text) {
            return *known;
        }
        let is_taken = |float: f64| self.originals.contains_key(&float.to_bits()) || is_short(float);
        let mut float = near;
        if is_taken(near) {
            let up = number::compare(exact, &self.original(near)).is_gt();
            float = self.furthest.get(&(near.to_bits(), up)).copied().unwrap_or(near);
            while is_taken(float) {
                float = if up { float.next_up() } else { float.next_down() };
            }
            self.furthest.insert((near.to_bits(), up), float);
        }
        self.stand_ins.insert(text, float);
        self.originals.insert(float.to_bits(), exact.clone());
        float
    }

    fn original(&self, float: f64) -> Num {
        self.originals.get(&float.to_bits()).cloned().unwrap_or(Num::Float(float))
    }

    fn exact(&self, number: &Number) -> Num {
        number.as_i64().map_or_else(|| self.original(number.as_f64().unwrap_or_default()), Num::from_integral)
    }

    /// Replaces each `multipleOf` of a schema, and of the schemas in it.
    pub fn take_over_multiples(&mut self, schema: &mut Json) {
        each_schema(schema, &mut |keywords| {
            let divisor = keywords.get("multipleOf").and_then(Json::as_number).map(|divisor| self.exact(divisor));
            // The library refuses a divisor that is not positive.
            if let Some(divisor) = divisor.filter(|divisor| number::float(divisor) > 0.0)
                && let Json::Array(all) = keywords.entry("allOf").or_insert_with(|| json!([]))
            {
                let divisors = Arc::make_mut(&mut self.divisors);
                let index =
                    divisors.iter().position(|it| number::compare(it, &divisor).is_eq()).unwrap_or(divisors.len());
                divisors.extend((index == divisors.len()).then_some(divisor));
                let bits = (0..usize::BITS - index.leading_zeros()).rev().map(|bit| BITS[(index >> bit) & 1]);
                all.extend(bits.chain([MULTIPLE_OF]).map(|format| json!({"format": format.name})));
                keywords.remove("multipleOf");
            }
        });
    }

    /// Runs a validation of the value that these numbers were last given.
    pub fn during<T>(self, validation: impl FnOnce() -> T) -> T {
        CURRENT.set(self);
        let outcome = validation();
        CURRENT.take();
        outcome
    }
}

/// Whether a number of few digits reads as this float.
fn is_short(float: f64) -> bool {
    number::exact(&Num::Float(float)).is_some_and(|decimal| decimal.digits() <= SAFE_DIGITS)
}

fn push_bit<const BIT: usize>(_: &Json) -> Result<(), Box<dyn Error>> {
    DIVISOR.set((DIVISOR.get() << 1) | BIT);
    Ok(())
}

fn check_multiple(value: &Json) -> Result<(), Box<dyn Error>> {
    CURRENT.with_borrow(|numbers| {
        let Some((found, divisor)) = value.as_number().zip(numbers.divisors.get(DIVISOR.take())) else { return Ok(()) };
        let found = numbers.exact(found);
        match number::remainder(&found, divisor) {
            Ok(Num::Int(0)) => Ok(()),
            _ => Err(format!("{} is not multipleOf {divisor}", excerpt(&found)).into()),
        }
    })
}
