//! `baton demo`: a small shop's traffic for the example processes, with the mishaps that an operator would meet.
//!
//! Each mishap happens once at the start and then rarely, so there is something to look at right away.

use std::collections::BTreeMap;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::bearer::Bearer;
use crate::examples::prefixed;
use crate::plain_http::Server;

const TICK: Duration = Duration::from_millis(250);
const TICKS_PER_SECOND: u64 = 4;
const JSON: &str = "application/json";

/// Before the name of each example, and of each of their queues.
const PREFIX: &str = "baton-demo-";
const EXAMPLES: [&str; 5] = [
    include_str!("../../process-defs/order.xml"),
    include_str!("../../process-defs/quote.xml"),
    include_str!("../../process-defs/ask.xml"),
    include_str!("../../process-defs/replier.xml"),
    include_str!("../../process-defs/collect.xml"),
];
const PLACE: &str = "/api/v1/processes/baton-demo-order/operations/place";
const PAY: &str = "/api/v1/processes/baton-demo-order/operations/pay";
const PAY_BRIEFLY: &str = "/api/v1/processes/baton-demo-order/operations/pay?ttl=2s";
const PAY_LATER: &str = "/api/v1/processes/baton-demo-order/operations/pay?delay=500ms";
const QUOTE: &str = "/api/v1/processes/baton-demo-quote/operations/quote";
const QUESTIONS: &str = "/api/v1/queues/baton-demo-questions/batch";
const PARTS: &str = "/api/v1/queues/baton-demo-parts/messages";
const RESULTS: [&str; 2] = [
    "/api/v1/queues/baton-demo-results/receive?ack=auto&max=20",
    "/api/v1/queues/baton-demo-batches/receive?ack=auto&max=20",
];

const GOODS: [(&str, u64); 5] = [("kettle", 35), ("teapot", 24), ("mug", 8), ("grinder", 89), ("filter", 3)];
const ASKED: [&str; 3] = ["is the grinder in stock?", "when does my order ship?", "can I return a kettle?"];

#[derive(clap::Args)]
pub struct Options {
    /// The server to send to; the examples are deployed there as `baton-demo-order` and so on
    #[arg(long, env = "BATON_URL", default_value = "http://127.0.0.1:8080", value_parser = Server::parse)]
    url: Server,

    #[command(flatten)]
    bearer: Bearer,

    /// How long to go on [default: until Ctrl-C]
    #[arg(long, env = "BATON_DURATION", value_parser = crate::bench::parse_duration)]
    duration: Option<Duration>,
}

pub async fn run(mut options: Options) -> anyhow::Result<()> {
    options.url = options.url.with_token(&options.bearer)?;
    let mut connection = options.url.connect().await?;
    for source in EXAMPLES {
        connection.post("/api/v1/deployments", "application/xml", prefixed(source, PREFIX)).await?;
    }
    writeln!(io::stdout(), "Sending orders, quotes, questions and parcels. Watch them at {}", options.url).ok();
    let (began, mut shop, mut ticks) = (Instant::now(), Shop::new(), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while options.duration.is_none_or(|duration| began.elapsed() < duration) {
        ticks.tick().await;
        for (path, body) in shop.tick() {
            let answer = connection.try_post(path, JSON, body.to_string()).await?;
            // That is how a quote answers when it stops at an incident.
            let is_incident = path == QUOTE && answer.status == StatusCode::INTERNAL_SERVER_ERROR;
            ensure!(answer.status.is_success() || is_incident, answer.unexpected("success"));
        }
    }
    Ok(())
}

type Request = (&'static str, Value);

type Happening = fn(&mut Shop);

fn cart() -> Value {
    let items = (0..fastrand::u64(1..4)).map(|_| {
        let (sku, price) = GOODS[fastrand::usize(..GOODS.len())];
        json!({"sku": sku, "price": price, "quantity": fastrand::u64(1..4)})
    });
    json!({"customer": format!("C-{}", fastrand::u64(100..500)), "items": Value::from_iter(items)})
}

/// Each with its chance in a tick, in percent.
const TRADE: [(f64, Happening); 4] =
    [(35.0, Shop::order), (50.0, Shop::quote), (15.0, Shop::question), (6.0, Shop::parcels)];

/// Each comes every so many seconds.
const MISHAPS: [(u64, Happening); 7] = [
    (97, Shop::mistype_a_payment),
    (131, Shop::pay_twice),
    (173, Shop::pay_for_no_order),
    (113, Shop::lose_a_cart),
    (199, Shop::send_a_price_as_text),
    (151, Shop::forget_a_correlation_id),
    (181, Shop::ask_without_text),
];

struct Shop {
    now: u64,
    /// By the tick at which they are sent.
    planned: BTreeMap<u64, Vec<Request>>,
    /// It starts anywhere, so that two runs do not share keys.
    number: u64,
}

impl Shop {
    fn new() -> Self {
        Self { now: 0, planned: BTreeMap::new(), number: fastrand::u64(10_000_000..90_000_000) }
    }

    fn tick(&mut self) -> Vec<Request> {
        // Business swells and ebbs over ten minutes.
        let phase = self.now as f64 / (600 * TICKS_PER_SECOND) as f64 * std::f64::consts::TAU;
        for (percent, trade) in TRADE {
            if self.now == 0 || 100.0 * fastrand::f64() < percent * (1.0 + 0.6 * phase.sin()) {
                trade(self);
            }
        }
        for (seconds, mishap) in MISHAPS {
            if self.now.is_multiple_of(seconds * TICKS_PER_SECOND) {
                mishap(self);
            }
        }
        if self.now.is_multiple_of(10 * TICKS_PER_SECOND) {
            RESULTS.into_iter().for_each(|path| self.plan(0, path, Value::Null));
        }
        self.now += 1;
        self.planned.remove(&(self.now - 1)).unwrap_or_default()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.number += 1;
        format!("{prefix}-{}", self.number)
    }

    fn plan(&mut self, in_seconds: u64, path: &'static str, body: Value) {
        self.planned.entry(self.now + in_seconds * TICKS_PER_SECOND).or_default().push((path, body));
    }

    fn place(&mut self) -> String {
        let (id, mut order) = (self.name("A"), cart());
        order["orderId"] = id.as_str().into();
        self.plan(0, PLACE, order);
        id
    }

    fn pay(&mut self, in_seconds: u64, path: &'static str, id: &str) {
        let method = ["card", "card", "transfer"][fastrand::usize(..3)];
        self.plan(in_seconds, path, json!({"orderId": id, "method": method}));
    }

    /// Most are paid within seconds, some take minutes, and a few never are.
    fn order(&mut self) {
        let id = self.place();
        let delay = match fastrand::u64(..20) {
            0 => return,
            1..=3 => fastrand::u64(30..270),
            _ => fastrand::u64(1..21),
        };
        self.pay(delay, PAY, &id);
    }

    fn quote(&mut self) {
        self.plan(0, QUOTE, cart());
    }

    fn ask(&mut self, correlation_id: Option<String>, text: Value) {
        let question = json!({"correlationId": correlation_id, "body": {"text": text, "patience": 10}});
        self.plan(0, QUESTIONS, json!({"messages": [question]}));
    }

    fn question(&mut self) {
        let (id, text) = (self.name("Q"), ASKED[fastrand::usize(..ASKED.len())]);
        self.ask(Some(id), text.into());
    }

    fn parcels(&mut self) {
        let (batch, count, mut delay) = (self.name("B"), fastrand::u64(2..7), 0);
        for n in 1..=count {
            self.plan(delay, PARTS, json!({"batch": batch, "n": n, "of": count}));
            delay += fastrand::u64(1..7);
        }
    }

    /// It is held, while its order waits.
    fn mistype_a_payment(&mut self) {
        let id = self.place();
        self.pay(0, PAY, &format!("{} ", id.to_lowercase()));
    }

    /// The second comes after its order has ended, and becomes a dead letter.
    fn pay_twice(&mut self) {
        let id = self.place();
        self.pay(0, PAY, &id);
        self.pay(0, PAY_LATER, &id);
    }

    /// It expires, and becomes a dead letter.
    fn pay_for_no_order(&mut self) {
        let id = self.name("A");
        self.pay(0, PAY_BRIEFLY, &id);
    }

    /// An incident, which setting `cart` and retrying repairs.
    fn lose_a_cart(&mut self) {
        self.plan(0, QUOTE, json!({"customer": cart()["customer"]}));
    }

    /// An incident at another activity.
    fn send_a_price_as_text(&mut self) {
        let mut cart = cart();
        cart["items"] = json!([{"sku": "teapot", "price": "24,00", "quantity": 1}]);
        self.plan(0, QUOTE, cart);
    }

    /// A dead letter, as it has no key.
    fn forget_a_correlation_id(&mut self) {
        self.ask(None, ASKED[0].into());
    }

    /// The replier stops at an incident, so the question times out.
    fn ask_without_text(&mut self) {
        let id = self.name("Q");
        self.ask(Some(id), json!({"attachment": "photo.jpg"}));
    }
}
