//! The usual idioms take work in proportion to their input. Work is counted, not timed.

use baton_xml::xpath::{Dialect, MemoScope, Value, XPath};
use baton_xml::xslt::{Output, Stylesheet, XSLT_NAMESPACE};
use baton_xml::{Document, Node, QName, SourceNode, effort};

use crate::generate::Random;

const SMALL: usize = 150;

/// Item `n` has the sku `sn` and the price `n`, and refers to the item at the other end.
fn order(size: usize) -> Node {
    let item =
        |n| format!("<item kind='{}' with='s{}'><sku>s{n}</sku><price>{n}</price></item>\n", n % 3, size + 1 - n);
    let items: String = (1..=size).map(item).collect();
    Document::parse_str(&format!("<order><head/>{items}</order>")).expect("it is XML").root_element()
}

#[track_caller]
fn assert_linear(what: &str, work: impl Fn(usize)) {
    let [small, large] = [SMALL, 10 * SMALL].map(|size| {
        let began = effort::Reading::take();
        work(size);
        began.units_since()
    });
    assert!(large <= 12 * small, "{what}: {small} units, and {large} for ten times the size");
}

#[test]
fn a_loop_finds_each_item_without_passing_the_others() {
    let expressions = [
        "$order/item[$i]/price",
        "$order/item[position() = $i]/price",
        "$order/item[$i - 1 < position() and position() <= $i]/price",
        "$order/item[number($i)]/price",
        "($order//item)[$i]/price",
        "$order//item[$i]/price",
        "($order/item/price)[$i]",
        "($order/head | $order/item)[$i + 1]/price",
        "$order/*[local-name() = 'item'][$i]/price",
        "$order/item[price > 0][$i]/price",
        "$order/item[sku = concat('s', $i)]/price",
        "$order//item[price > 0 and $i = price]/price",
        "$order/item[sku = $i or price = $i]/price",
        "$order/item[price = 0 or sku = concat('s', $i) and @kind = $i mod 3]/price",
        "$i * count($order/item[@kind = $i mod 3 or sku = $i][1])",
        "$order/item[last()]/price - count($order/item) + $i",
        "$order/item[last() - $i + 1]/@with/../price * -1 + count($order/item) + 1",
        "count($order/item[position() <= $i])",
        "$i * ($order/item/sku = concat('s', $i))",
        "$i * (sum($order/item/price) > 0)",
    ];
    for dialect in [Dialect::XPath1, Dialect::XPath2Compatible, Dialect::XPath2] {
        // The standard neither compares a word with a number, nor multiplies by a boolean.
        let needs_conversion = |expression: &str| expression.contains("sku = $i") || expression.starts_with("$i * (");
        for expression in expressions.into_iter().filter(|it| dialect != Dialect::XPath2 || !needs_conversion(it)) {
            let xpath = XPath::compile(expression, dialect, &|_| None).expect(expression);
            assert_linear(expression, |size| {
                let (order, _memo) = (order(size), MemoScope::open());
                for i in 1..=size {
                    let variables = [("order", Value::from(order.clone())), ("i", Value::from(i as f64))];
                    let mut variables = Vec::from(variables.map(|(name, value)| (QName::new("", name), value)));
                    assert_eq!(
                        xpath.evaluate(None, &mut variables).expect(expression).number(),
                        i as f64,
                        "{expression}"
                    );
                }
            });
        }
    }
}

fn compile(expression: &str) -> XPath {
    XPath::compile(expression, Dialect::XPath1, &|_| None).expect(expression)
}

fn ask(xpath: &XPath, order: &Document, n: usize) -> Value {
    let mut variables = vec![(QName::new("", "n"), (n as f64).into())];
    xpath.evaluate(Some(&order.root_element()), &mut variables).expect("it has a value")
}

#[test]
fn a_condition_does_not_pay_for_the_nodes_that_it_selects() {
    let condition = compile("item[price > 0]");
    assert_linear("a condition", |size| {
        let (order, _memo) = (order(size), MemoScope::open());
        assert!((0..size).all(|_| condition.holds(Some(&order), &mut Vec::new()).unwrap()));
    });
}

#[test]
fn a_step_from_many_nodes_passes_no_node_twice() {
    for step in ["following-sibling::item", "preceding-sibling::item[price > 0]", "following::sku", "preceding::sku"] {
        for from in ["item", "item[price > $n]"] {
            let count = compile(&format!("count({from}/{step})"));
            assert_linear(step, |size| assert_eq!(ask(&count, &order(size).document(), 0).number(), size as f64 - 1.0));
        }
    }
}

/// A predicate that asks for `position()` has no plan, and is tried on each node that each step gives.
#[test]
fn a_plan_selects_what_trying_each_node_does() {
    let item = |n: usize| {
        let prices: String = (0..n % 3).map(|k| format!("<price>{}</price>", (n * 7 + k * 5) % 11)).collect();
        format!("<item kind='{}'>{prices}<part><price>x</price><part/></part></item>", n % 4)
    };
    let order = Document::parse_str(&format!("<order>{}</order>", String::from_iter((0..60).map(item)))).unwrap();
    let comparisons = ["<", "<=", ">", ">="].map(|operator| {
        ["$n", "-$n", "$n = 1", "/*/item[$n]/price", "concat($n, 'x')"]
            .map(|bound| format!("item[.//price {operator} ({bound})#]"))
    });
    let axes = ["following", "following-sibling", "preceding", "preceding-sibling", "descendant", "descendant-or-self"];
    let steps = axes.map(|axis| format!(".//*[price = $n or self::part[$n = 1]]/{axis}::*[not(@kind = 0)#]"));
    let unions = [
        "item[price = $n or @kind = $n#]",
        "item[@kind = 0 or price = $n and @kind = 1#][2]/following-sibling::*",
        "item[50]/preceding-sibling::*[price = $n or @kind = $n#][3]/following-sibling::*",
    ];
    let _memo = MemoScope::open();
    for path in comparisons.into_iter().flatten().chain(steps).chain(unions.map(String::from)) {
        let planned = compile(&format!("count({})", path.replace('#', "")));
        let tried = compile(&format!("count({})", path.replace('#', " and position() > $n - $n")));
        (0..12).for_each(|n| assert_eq!(ask(&planned, &order, n), ask(&tried, &order, n), "{path} {n}"));
    }
}

#[test]
fn an_operand_of_or_that_no_node_needs_does_not_fail() {
    let order = order(SMALL).document();
    assert_eq!(ask(&compile("count(item[price > 0 or sku = $unset])"), &order, 0).number(), SMALL as f64);
    let needed = compile("item[price > 1 or sku = $unset]").evaluate(Some(&order.root_element()), &mut Vec::new());
    assert!(needed.is_err_and(|error| error.to_string().contains("$unset")));
}

/// Gives the node that the path finds the text, or the content of the element that is written there.
fn edit(order: Document, target: &XPath, n: usize, content: &str) -> Document {
    let Value::Nodes(found) = ask(target, &order, n) else { panic!("{target:?} gives no nodes") };
    let edit = match Document::parse_str(content) {
        Ok(source) => found[0].replace_content(&source.root_element()),
        Err(_) => found[0].replace_text(content),
    };
    drop(found);
    order.edited(&edit.expect("it can be edited")).expect("the edit fits")
}

#[test]
fn a_loop_that_edits_each_item_finds_the_next_without_passing_the_others() {
    let cases = [
        ("item[$n]/price", "0"),
        ("item[$n]/price", ""),
        ("item[price > 0][1]/price", "0"),
        ("item[price != ''][1]/price", ""),
        ("(.//item[not(price/net)])[last()]/price", "<p><net>0</net><tax>0</tax></p>"),
        ("item[last() + 1 - $n]/price", "<p><net>0</net><tax>0</tax></p>"),
        ("item[sku = concat('s', $n)]/price", "0"),
        ("item[sku = concat('s', $n)]/price", "<p>0</p>"),
        ("(.//item)[$n]/price", "0"),
        ("(.//item)[$n]/price", ""),
        (".//item[$n]/price", ""),
        (".//item[sku = concat('s', $n)]/price", "<p><net>0</net><tax>0</tax></p>"),
        ("item[sku = concat('s', $n)]/price", ""),
        ("*[local-name() = 'item'][$n]/*[local-name() = 'price']", ""),
        ("(.//*[local-name() = 'item'])[$n]/price", ""),
    ];
    for (target, content) in cases {
        let target = compile(target);
        assert_linear(&format!("{target:?} {content}"), |size| {
            let _memo = MemoScope::open();
            let edited = (1..=size).fold(order(size).document(), |order, n| edit(order, &target, n, content));
            assert_eq!(ask(&compile("count(item[price > 0])"), &edited, 0).number(), 0.0);
        });
    }
}

#[test]
fn what_was_worked_out_before_an_edit_agrees_with_the_edited_document() {
    let targets = ["item[$n]/price", "item[$n]/sku", "item[$n]/@kind", "item[$n]", "head"].map(compile);
    let contents = ["1", "2", "", "<p>1</p>", "<p><price/></p>", "<p kind='1'><sku>2</sku><price>1</price></p>"];
    let asked = compile(
        "concat(count(item[price = 1]), ' ', count(item[sku = $n]), ' ', count(item[@kind = $n]), ' ', count(.//price),
         ' ', sum(item/@kind[. > 0]), ' ', item[$n + 20], ' ', count(*[. = 1]), ' ', item/sku = $n, item[last()],
         ' ', count(item[price/price]), ' ', count(item[*/price]), ' ', count(item[price/text()/../../sku]), ' ',
         count(.//*[local-name() = 'price']), ' ', count(.//price[1]), ' ', count(item[sku = $n]/preceding-sibling::*),
         ' ', (item/sku | .//price)[$n + 30], ' ', count(.//item[price = $n]/@kind), ' ', count(item/price/text()),
         ' ', count(item[not(price < ../item/price)]), ' ', sum(item[$n + 20]/preceding-sibling::item/@kind),
         ' ', count(.//*[. = '']), ' ', item[price = ''][2]/@with, ' ', count(.//price[. = 1]/..//sku),
         ' ', count(item[@kind = 1][sku = $n]), ' ', count(item[price > $n]), ' ', count(item[sku = $n or price = $n]))",
    );
    let (mut random, mut order, _memo) = (Random(1), order(40).document(), MemoScope::open());
    for _ in 0..2000 {
        let (target, n) = (&targets[random.below(targets.len())], 1 + random.below(40));
        let Value::Nodes(found) = ask(target, &order, n) else { panic!("{target:?} gives no nodes") };
        let Some(choices) = found.first().map(|node| if node.is_element() { contents.len() } else { 3 }) else {
            continue;
        };
        order = edit(order, target, n, contents[random.below(choices)]);
        if random.below(2) == 0 {
            let expected = ask(&asked, &Document::parse_str(&order.to_xml()).unwrap(), 2);
            assert_eq!([ask(&asked, &order, 2), ask(&asked, &order, 2)], [expected.clone(), expected]);
        }
    }
}

/// Each idiom writes the price of each item, and a space.
#[test]
fn a_stylesheet_handles_each_item_without_passing_the_others() {
    let each = |body: &str| format!("<xsl:for-each select='item'>{body}<xsl:text> </xsl:text></xsl:for-each>");
    let value = |select: &str| each(&format!(r#"<xsl:value-of select="{select}"/>"#));
    let price_if = |test: &str| each(&format!(r#"<xsl:if test="{test}"><xsl:value-of select="price"/></xsl:if>"#));
    let idioms = [
        each("<xsl:number/>"),
        each("<xsl:number level='any' count='item[price > $zero]' from='order'/>"),
        each("<xsl:for-each select='sku'><xsl:number level='multiple' count='item'/></xsl:for-each>"),
        value("count(preceding-sibling::item) + 1"),
        value("count(preceding::item) + 1"),
        value("last() - count(following-sibling::item)"),
        value("sum(preceding-sibling::item[1]/price) + count(preceding-sibling::head[1])"),
        value("//item[@with = current()/@with]/price"),
        each("<xsl:variable name='n' select='position()'/><xsl:value-of select='$items[$n]/price'/>"),
        price_if("not(sku = preceding-sibling::item/sku)"),
        price_if("count(. | key('kind', @kind)[1]) &lt; 3"),
        price_if("generate-id(key('kind', @kind))"),
        price_if("count(. | $items) = count($items)"),
        price_if("price &lt;= sum(../item/price)"),
        price_if("not(../item/price &gt; last()) and price &lt;= ../item/price"),
        price_if("sum(preceding-sibling::item/price) = price * (price - 1) div 2"),
        price_if("price &lt; 4 or preceding-sibling::item[@kind = current()/@kind][1]/price = price - 3"),
        value("count(../item[price &lt; current()/price]) + 1"),
        price_if("not(../item[price > current()/price]) = (position() = last())"),
        value("../item[generate-id() = generate-id(current())]/price"),
        value("//price[generate-id(..) = generate-id(current())]"),
        "<xsl:apply-templates select='item'/>".to_owned(),
        "<xsl:call-template name='rest'><xsl:with-param name='left' select='item'/></xsl:call-template>".to_owned(),
        each("<xsl:sort select='price' data-type='number'/><xsl:value-of select='price'/>"),
    ];
    for idiom in idioms {
        let text = format!(
            "<xsl:stylesheet version='1.0' xmlns:xsl='{XSLT_NAMESPACE}'>
               <xsl:key name='kind' match='item' use='@kind'/>
               <xsl:variable name='items' select='//item'/><xsl:variable name='zero' select='0'/>
               <xsl:template match='order'>{idiom}</xsl:template>
               <xsl:template match='item[position() mod 2 = $zero] | item[position() mod 2 = 1]'>
                 <xsl:value-of select='concat(price, \" \")'/></xsl:template>
               <xsl:template name='rest'><xsl:param name='left'/><xsl:if test='$left'>
                 <xsl:value-of select='concat($left/price, \" \")'/>
                 <xsl:call-template name='rest'><xsl:with-param name='left' select='$left[position() > 1]'/>
                 </xsl:call-template></xsl:if></xsl:template>
             </xsl:stylesheet>"
        );
        let source = SourceNode::new("idiom.xsl", Document::parse_str(&text).expect(&text).root_element());
        let stylesheet = Stylesheet::compile(&source, &mut |_, _| None).expect(&idiom);
        assert_linear(&idiom, |size| {
            let prices = Output::Text((1..=size).map(|n| format!("{n} ")).collect());
            assert!(stylesheet.transform(&order(size), &[], None).expect(&idiom) == prices, "{idiom}");
        });
    }
}

#[test]
fn a_list_grows_without_a_copy_or_a_pass_over_it() {
    let (count, last) = (compile("count(item)"), compile("item[$n]/sku"));
    assert_linear("adding items", |size| {
        let (mut order, _memo) = (Document::parse_str("<order><head/><total/></order>").unwrap(), MemoScope::open());
        for n in 1..=size {
            let root = order.root_element();
            let before = ask(&compile("total"), &order, 0);
            let Value::Nodes(before) = before else { panic!("expected nodes") };
            let edit = root.insert_with(before.first(), |builder| {
                builder.start_element(&QName::new("", "item")).start_element(&QName::new("", "sku"));
                builder.text(&n.to_string());
            });
            drop((root, before));
            order = order.edited(&edit.unwrap()).unwrap();
            assert_eq!([&count, &last].map(|xpath| ask(xpath, &order, n).number()), [n as f64; 2]);
        }
    });
}

#[test]
fn a_remembered_list_follows_new_children_among_other_edits() {
    let (items, name) = (compile("item"), |local| QName::new("", local));
    for seed in 0..30u64 {
        let mut state = seed;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let (mut order, _memo) = (order(70).document(), MemoScope::open());
        for _ in 0..100 {
            let root = order.root_element();
            // Edits meet each other at the front.
            let near = root.elements().nth(below(4)).unwrap();
            let new = name(["item", "note"][below(2)]);
            let edit = match below(6) {
                0 => near.replace_with(|builder| _ = builder.start_element(&new)),
                1 => near.replace_text(["", "text"][below(2)]),
                2 => near.insert_with(None, |builder| _ = builder.start_element(&new)),
                3 => root.insert_with(None, |builder| _ = builder.start_element(&new).text("last")),
                _ => root.insert_with(Some(&near), |builder| _ = builder.start_element(&new)),
            };
            drop((root, near));
            order = order.edited(&edit.unwrap()).unwrap();
            if below(4) == 0 {
                let Value::Nodes(found) = ask(&items, &order, 0) else { panic!("expected nodes") };
                assert_eq!(found, Vec::from_iter(order.root_element().elements_named("", "item")), "seed {seed}");
                assert_eq!(order, Document::parse_str(&order.to_xml()).unwrap(), "seed {seed}");
            }
        }
    }
}
