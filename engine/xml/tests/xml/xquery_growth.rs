//! The usual mappings take work in proportion to their input, and an index changes no result.

use baton_xml::xquery::Input;
use baton_xml::{Document, effort};

use crate::xquery::{compile, written};

/// Order `n` is for the customer at the other end, and two orders share each day.
fn input(size: usize) -> Input {
    let order = |n| format!("<order id='{n}' day='d{}'><to>{}</to><sum>{n}</sum></order>", n / 2, size + 1 - n);
    let customer = |n| format!("<customer><id>{n}</id><name>c{n}</name></customer>");
    let (orders, customers): (String, String) = (1..=size).map(|n| (order(n), customer(n))).unzip();
    let text = format!("<all><orders>{orders}</orders><customers>{customers}</customers></all>");
    Input { context: Some(Document::parse_str(&text).expect("it is XML").node().into()), ..Input::default() }
}

/// Each gives one item for each order.
#[test]
fn a_join_or_a_grouping_does_not_pass_the_other_items() {
    let prolog = "declare variable $orders := /all/orders/order; declare variable $customers := //customer;
        declare function local:find($all, $id) { for $c in $all where $c/id = $id return $c };";
    for body in [
        "for $o in //order, $c in //customer where $o/to = $c/id return $c/name",
        "for $o in $orders for $c in $customers where $o/sum > 0 and $c/id eq $o/to return $c",
        "for $o in $orders return <o>{for $c in /all/customers/* where data($c/id) = data($o/to) return $c}</o>[*]",
        "for $o in $orders, $c in reverse($customers) where xs:int($c/id) = $o/to return $c",
        "for $o in $orders, $c in $customers return if ($c/id = xs:decimal($o/to)) then $c else ()",
        "for $o in $orders, $c as element() in $customers where $c/id = $o/to return $c",
        "for $o in $orders, $c at $n in //customer where $c/id = $o/to return $c[id = $n]",
        "for $o in $orders return $customers[id = $o/to]",
        "for $o in $orders return local:find($customers, $o/to)",
        "for $o in $orders where some $c in $customers satisfies $c/id = $o/to return $o",
        "let $made := for $c in $customers return <c id='{$c/id}'/> for $o in $orders return $made[@id = $o/to]",
        "let $ids := distinct-values($customers/id) return $orders[to = $ids]",
        "for $day in distinct-values($orders/@day) let $all := //order[@day = $day] where sum($all/sum) return $all",
        "for $day in distinct-values($orders/@day), $o in $orders where $o/@day = $day return $o",
        "for $o in $orders group by $day := $o/@day return $o",
        "for $o in $orders order by xs:int($o/to) return $o",
        "for $o in $orders, $c in $customers where name($c) = name($customers[1]) and $c/id = $o/to return $c",
        "for $o in $orders where $o/to = data($customers/id) return $o",
        "for $o in $orders where xs:int($o/to) = (for $c in $customers return xs:int($c/id)) return $o",
        "for $o in $orders return $o/sum div sum(for $other in $orders return $other/sum * 2)",
        "$orders[sum * 1 <= count(distinct-values($orders/@id))]",
        "for $n in 1 to count($orders) return $orders[$n]",
        "for $o in $orders return count($orders[sum > number($o/sum)])",
    ] {
        let query = compile(&format!("{prolog} {body}")).expect(body);
        let [small, large] = [150, 1500].map(|size| {
            let (input, began) = (input(size), effort::Reading::take());
            assert_eq!(query.evaluate(&input).expect(body).len(), size, "{body}");
            began.units_since()
        });
        assert!(large <= 12 * small, "{body}: {small} units, and {large} for ten times the size");
    }
}

/// `boolean()` around a comparison hides it from the search for joins and lookups.
#[test]
fn an_index_finds_what_trying_each_item_does() {
    let values = [
        "(1 to 20) ! $n",
        "(1 to 20) ! ($n div 4)",
        "(1 to 20) ! xs:float($n div 10)",
        "(1 to 20) ! (9007199254740990 + $n)",
        "(1 to 20) ! string($n mod 7)",
        "(1 to 20) ! <a>{if ($n mod 2) then 0 else ()}{$n mod 7}</a>",
        "(1 to 20) ! <a>{$n div 10}</a>",
        "(1 to 20) ! (xs:date('2030-01-01') + xs:dayTimeDuration('P1D') * ($n mod 5))",
        "(1 to 20) ! <a>2030-01-0{1 + $n mod 9}</a>",
        "(1 to 20) ! (if ($n = 9) then 0e0 div 0 else if ($n mod 2) then $n else <a>0{$n}</a>)",
    ]
    .map(|values| values.replace("(1 to 20) !", "for $n in 1 to 20 return"));
    let shapes = [
        "for $a in $left, $b in $right where TEST($b OP $a) return string($b)",
        "for $a in $left return count($right[TEST(. OP $a)])",
        "for $a in $left return count(subsequence($right, 3)[TEST(. OP ($a, $left[4]))])",
        "for $a in $left return TEST($right) OP $a",
    ];
    for (left, right) in values.iter().flat_map(|left| values.iter().map(move |right| (left, right))) {
        for shape in shapes.iter().flat_map(|shape| ["=", "eq"].map(|operator| shape.replace("OP", operator))) {
            let hidden = if shape.contains("TEST($right)") { "reverse(reverse($right))" } else { "TEST($right)" };
            let [indexed, tried] =
                [shape.replace("TEST", ""), shape.replace("TEST($right)", hidden).replace("TEST", "boolean")].map(
                    |body| {
                        let query = compile(&format!("let $left := {left} let $right := {right} return {body}"));
                        query.expect(&body).evaluate(&Input::default()).map(|items| written(&items))
                    },
                );
            // An index need not meet the item that makes the error.
            assert!(tried.is_err() || indexed == tried, "{left}; {right}; {shape}: {indexed:?}, not {tried:?}");
        }
    }
}
