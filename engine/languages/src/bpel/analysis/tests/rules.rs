//! A case for each rule. A line of a table is the codes that it must give, no more, then `|` and the case.

use baton_model::diagnostic::Diagnostic;

use super::{MORE, PROCESS, WSDL, after_start, codes, diagnose};

/// Shorthand in the tables, expanded in this order.
const SHORTHAND: [(&str, &str); 15] = [
    ("EVENT(", "<scope><eventHandlers><onEvent IN:place "),
    (")EVENT", "</onEvent></eventHandlers><empty/></scope>"),
    ("VALUE(", "<assign><copy><from>"),
    (")VALUE", "</from><to variable='n'/></copy></assign>"),
    ("LINKED(", "<flow><links><link name='a'/></links>"),
    ("BOUNDS", "<startCounterValue>1</startCounterValue><finalCounterValue>2</finalCounterValue>"),
    ("UNDO", "<compensationHandler><empty/></compensationHandler>"),
    ("SOURCE:a", "<sources><source linkName='a'/></sources>"),
    ("TARGET:a", "<targets><target linkName='a'/></targets>"),
    ("SOURCE:b", "<sources><source linkName='b'/></sources>"),
    ("TARGET:b", "<targets><target linkName='b'/></targets>"),
    ("IN:place", "partnerLink='in' operation='place'"),
    ("IN:pay", "partnerLink='in' operation='pay'"),
    ("OUT:place", "partnerLink='out' operation='place'"),
    ("OUT:pay", "partnerLink='out' operation='pay'"),
];

fn table(rows: &str, run: impl Fn(&str) -> Vec<Diagnostic>) {
    let mut failures = Vec::new();
    for row in rows.trim().lines() {
        let (expected, case) = row.split_once('|').unwrap();
        let found =
            run(&SHORTHAND.iter().fold(case.trim().to_owned(), |text, (short, long)| text.replace(short, long)));
        if codes(&found) != expected.trim() {
            failures.push(format!("{row}\n  gave {found:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn imported_definitions_are_checked() {
    let rows = "
        SA00001 | <portType name='P'><operation name='tell'><output message='s:Order'/></operation></portType>
        SA00002 SA00014 | <portType name='P'><operation name='a'/><operation name='a'/></portType>
        SA00014 | <message name='Nothing'/>
        SA00014 | <message name='M'><part name='a' element='s:order'/><part name='a' element='s:order'/></message>
        SA00014 | <service name='S'><port name='P'/><port name='P'/></service>
        SA00019 | <v:property name='p'/>
        SA00020 | <v:propertyAlias propertyName='s:id' messageType='s:Receipt'/>
        SA00022 | <v:propertyAlias propertyName='s:id' messageType='s:Order' part='body'/>
        SA00029 | <v:propertyAlias propertyName='s:id' element='s:order'><v:query>$n</v:query></v:propertyAlias>
                | <v:propertyAlias propertyName='s:id' element='s:order'><v:query>s:id</v:query></v:propertyAlias>";
    table(rows, |more| diagnose(PROCESS, &WSDL.replace(MORE, more)));
}

#[test]
fn the_head_of_a_process_is_checked() {
    let rows = r#"
        SA00004 | name="Shop" => name="Shop" queryLanguage="urn:sql"
        SA00009 | <import => <extensions><extension namespace="urn:vendor" mustUnderstand="yes"/></extensions><import
        SA00011 | namespace="urn:shop" => namespace="urn:other"
        SA00012 | namespace="urn:shop" => xml:lang="en"
        SA00013 | schemas.xmlsoap.org/wsdl/ => www.w3.org/2001/XMLSchema
        SA00015 | createInstance="yes" => createInstance="no"
        SA00026 | type="x:int"/> => type="x:int"><from expressionLanguage="urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0">current-date()</from></variable>
                | type="x:int"/> => type="x:int"><from>"current-date()"</from></variable>
        SA00056 | <sequence> => <sequence><exit/>
                | <sequence> => <sequence><empty/>"#;
    table(rows, |change| {
        let (old, new) = change.split_once(" => ").unwrap();
        diagnose(&PROCESS.replace(old, new), WSDL)
    });
}

#[test]
fn start_activities_are_checked() {
    let rows = "
        SA00056   | <receive START/><exit/>
                  | <links><link name='a'/></links><receive START>SOURCE:a</receive><exit>TARGET:a</exit>
                  | <links><link name='a'/></links><scope><faultHandlers><catchAll><empty>SOURCE:a</empty></catchAll></faultHandlers><receive START/></scope><exit>TARGET:a</exit>
                  | <receive START>JOIN</receive><receive START>JOIN</receive>
        SA00057   | <receive START>JOIN</receive><receive START/>
        SA00057   | <receive START>JOIN</receive><receive START><correlations><correlation set='c' initiate='yes'/></correlations></receive>
        (SA00057) | <receive START/><receive START/>
        SA00062   | <pick createInstance='yes'><onMessage IN:place variable='o'><empty/></onMessage><onAlarm><for>'PT1S'</for><empty/></onAlarm></pick>";
    table(rows, |content| {
        let content = content
            .replace("START", "partnerLink='in' operation='place' variable='o' createInstance='yes'")
            .replace("JOIN", "<correlations><correlation set='c' initiate='join'/></correlations>");
        let (head, _) = PROCESS.split_once("<sequence>").unwrap();
        diagnose(&format!("{head}<flow>{content}</flow></process>"), WSDL)
    });
}

#[test]
fn declarations_are_checked() {
    let rows = "
        SA00010 | <variables><variable name='v' type='x:strnig'/></variables>
        SA00010 | <partnerLinks><partnerLink name='p' partnerLinkType='s:Trade' myRole='buyer'/></partnerLinks>
        SA00016 | <partnerLinks><partnerLink name='p' partnerLinkType='s:Trade'/></partnerLinks>
        SA00017 | <partnerLinks><partnerLink name='p' partnerLinkType='s:Trade' myRole='seller' initializePartnerRole='no'/></partnerLinks>
        SA00018 | <partnerLinks><partnerLink name='p' partnerLinkType='s:Trade' myRole='seller'/><partnerLink name='p' partnerLinkType='s:Trade' myRole='seller'/></partnerLinks>
        SA00023 | <variables><variable name='v' type='x:int'/><variable name='v' type='x:int'/></variables>
                | <variables><variable name='o' type='x:int'/></variables>
        SA00024 | <variables><variable name='v.w' type='x:int'/></variables>
        SA00025 | <variables><variable name='v'/></variables>
        SA00044 | <correlationSets><correlationSet name='d' properties='s:id'/><correlationSet name='d' properties='s:id'/></correlationSets>
        SA00045 | <correlationSets><correlationSet name='d' properties='s:basket'/></correlationSets>";
    table(rows, |declarations| after_start(&format!("<scope>{declarations}<empty/></scope>")));
}

#[test]
fn messaging_is_checked() {
    let rows = "
                  | <invoke OUT:pay inputVariable='plain' outputVariable='r'/><invoke partnerLink='out' operation='ping'/>
        SA00005 SA00010 | <invoke OUT:place inputVariable='o' portType='s:Bank'/>
        SA00010   | <invoke partnerLink='out' operation='cancel'/>
        SA00010   | <reply IN:pay faultName='s:never' variable='o'/>
        SA00021   | <reply IN:pay variable='r'><correlations><correlation set='c'/></correlations></reply>
        SA00046   | <invoke OUT:pay inputVariable='o' outputVariable='r'><correlations><correlation set='c'/></correlations></invoke>
        SA00047   | <invoke OUT:pay inputVariable='o'/>
        SA00048   | <invoke OUT:place inputVariable='r'/>
        SA00050   | <reply IN:pay><toParts><toPart part='net' fromVariable='n'/></toParts></reply>
        SA00051   | <invoke OUT:place inputVariable='o'><toParts><toPart part='body' fromVariable='plain'/></toParts></invoke>
        SA00052   | <invoke OUT:pay inputVariable='o' outputVariable='r'><fromParts><fromPart part='net' toVariable='n'/></fromParts></invoke>
        SA00053   | <receive IN:place><fromParts><fromPart part='net' toVariable='n'/></fromParts></receive>
        SA00050 SA00054 | <invoke OUT:place><toParts><toPart part='net' fromVariable='n'/></toParts></invoke>
        SA00055   | <receive IN:place variable='o'><fromParts><fromPart part='body' toVariable='plain'/></fromParts></receive>
        SA00058   | <reply IN:pay faultName='s:no' variable='r'/>
        SA00059   | <reply IN:pay faultName='s:no' variable='o'><toParts><toPart part='body' fromVariable='plain'/></toParts></reply>
        (SA00060) | <receive IN:pay variable='o'/><receive IN:pay variable='o'/>
        SA00061   | <receive IN:pay variable='o' messageExchange='other'/>
        SA00061   | <receive IN:pay variable='o' messageExchange='m'/><reply IN:pay variable='r'/>
        SA00063   | <pick><onMessage IN:place variable='o'><fromParts><fromPart part='body' toVariable='plain'/></fromParts><empty/></onMessage></pick>
        missingRole | <receive OUT:place variable='o'/>
        oneWayReply | <reply IN:place variable='o'/>";
    table(rows, after_start);
}

#[test]
fn event_handlers_are_checked() {
    let rows = "
                | EVENT(variable='v' element='s:order'><scope>VALUE($v)VALUE</scope>)EVENT
        SA00083 | <scope><eventHandlers/><empty/></scope>
        SA00084 | EVENT(variable='v' element='s:order'><scope><partnerLinks><partnerLink name='in' partnerLinkType='s:Trade' partnerRole='seller'/></partnerLinks><empty/></scope>)EVENT
        SA00085 | EVENT(element='s:order'><fromParts><fromPart part='body' toVariable='v'/></fromParts><scope><empty/></scope>)EVENT
        SA00086 | EVENT(variable='v' element='s:order'><scope><variables><variable name='v' type='x:int'/></variables><empty/></scope>)EVENT
        SA00087 | EVENT(variable='v' messageType='s:Receipt'><scope><empty/></scope>)EVENT
        SA00088 | EVENT(variable='v' element='s:order'><correlations><correlation set='d'/></correlations><scope><empty/></scope>)EVENT
        SA00061 SA00089 | EVENT(variable='v' element='s:order' messageExchange='other'><scope><empty/></scope>)EVENT
        SA00090 | EVENT(variable='v'><scope><empty/></scope>)EVENT
        SA00095 | EVENT(variable='v' element='s:order'><scope><empty/></scope>)EVENT<validate variables='v'/>";
    table(rows, after_start);
}

#[test]
fn copies_are_checked() {
    let rows = "
        SA00021   | ><from variable='r' property='s:id'/><to variable='n'/>
        SA00032   | ><from variable='n'>1</from><to variable='n'/>
        SA00033   | ><from>1</from><to>/s:order</to>
        SA00034   | ><from variable='n' part='net'/><to variable='n'/>
        SA00035   | ><from partnerLink='out' endpointReference='myRole'/><to variable='plain'/>
        SA00036   | ><from partnerLink='in' endpointReference='partnerRole'/><to variable='plain'/>
        SA00037   | ><from variable='plain'/><to partnerLink='in'/>
        SA00038   | ><from><literal><s:order/><s:order/></literal></from><to variable='plain'/>
        (SA00042) | keepSrcElementName='yes'><from variable='n'/><to variable='plain'/>
        (SA00043) | ><from variable='o'/><to variable='r'/>
        (SA00094) | keepSrcElementName='yes'><from variable='plain'/><to variable='rush'/>
                  | keepSrcElementName='yes'><from variable='rush'/><to variable='o' part='body'/>";
    table(rows, |copy| after_start(&format!("<assign><copy {copy}</copy></assign>")));
}

#[test]
fn expressions_are_checked() {
    let rows = "
                  | VALUE(concat(b:getVariableProperty('o', 's:id'), $o.body/s:item[@n = $n]))VALUE
        SA00021   | VALUE(b:getVariableProperty('r', 's:id'))VALUE
        (SA00027) | VALUE(order/id)VALUE
        SA00028   | LINKED(<empty>SOURCE:a</empty><empty><targets><joinCondition>b:getVariableProperty('o', 's:id')</joinCondition><target linkName='a'/></targets></empty></flow>
        SA00030   | VALUE(b:getVariableProperty($n, 's:id'))VALUE
        SA00031   | VALUE(b:getVariableProperty('o', 'an id'))VALUE
        SA00039   | VALUE(b:doXslTransform($n, $plain))VALUE
        SA00040   | VALUE(b:doXslTransform('a.xsl', $plain, 'rate'))VALUE
        SA00041   | VALUE(b:doXslTransform('a.xsl', $plain, $n, 1))VALUE
        SA00073   | LINKED(<empty>SOURCE:a</empty><empty><targets><joinCondition>$a and $n</joinCondition><target linkName='a'/></targets></empty></flow>
        (SA00074) | <forEach counterName='i' parallel='no'><startCounterValue>-1</startCounterValue><finalCounterValue>$n</finalCounterValue><scope><empty/></scope></forEach>
        (SA00075) | <forEach counterName='i' parallel='no'>BOUNDS<completionCondition><branches>3</branches></completionCondition><scope><empty/></scope></forEach>
        SA00076   | <forEach counterName='i' parallel='no'>BOUNDS<scope><variables><variable name='i' type='x:int'/></variables><empty/></scope></forEach>
        undeclaredVariable | <forEach counterName='i' parallel='no'>BOUNDS<scope><empty/></scope></forEach>VALUE($i)VALUE
        unknownPart        | VALUE($o.bdy)VALUE
        unknownPart        | VALUE($o)VALUE
        invalidExpression  | VALUE(1 +)VALUE
        vendorExtension    | VALUE(e:uuid())VALUE
        (emptyExpression)  | <while><condition/><empty/></while>";
    table(rows, after_start);
}

#[test]
fn links_are_checked() {
    let rows = "
                | LINKED(<scope><empty>SOURCE:a</empty></scope><scope>TARGET:a<empty/></scope></flow>
        SA00064 SA00066 | <flow><links><link name='a'/><link name='a'/></links><empty>SOURCE:a</empty><empty>TARGET:a</empty></flow>
        SA00065 | <empty>SOURCE:a</empty>
        SA00066 | LINKED(<empty>SOURCE:a</empty></flow>
        SA00067 | <flow><links><link name='a'/><link name='b'/></links><empty><sources><source linkName='a'/><source linkName='b'/></sources></empty><empty><targets><target linkName='a'/><target linkName='b'/></targets></empty></flow>
        SA00066 SA00068 | LINKED(<empty><sources><source linkName='a'/><source linkName='a'/></sources></empty><empty>TARGET:a</empty></flow>
        SA00066 SA00069 | LINKED(<empty>SOURCE:a</empty><empty><targets><target linkName='a'/><target linkName='a'/></targets></empty></flow>
        SA00070 | LINKED(<empty>SOURCE:a</empty><while><condition>$n</condition><empty>TARGET:a</empty></while></flow>
        SA00071 | LINKED(<empty>SOURCE:a</empty><scope><terminationHandler><empty>TARGET:a</empty></terminationHandler><empty/></scope></flow>
        SA00071 | LINKED(<scope><faultHandlers><catchAll><empty>SOURCE:a</empty></catchAll></faultHandlers><empty>TARGET:a</empty></scope></flow>
        SA00072 | LINKED(<sequence><empty>TARGET:a</empty><empty>SOURCE:a</empty></sequence></flow>
        SA00072 | LINKED(<scope>SOURCE:a<empty>TARGET:a</empty></scope></flow>
        SA00082 | <flow><links><link name='a'/><link name='b'/></links><scope><sequence><empty>SOURCE:a</empty><empty>TARGET:b</empty></sequence></scope><scope><empty>TARGET:aSOURCE:b</empty></scope></flow>
                | <flow><links><link name='a'/><link name='b'/></links><scope><sequence><empty>SOURCE:a</empty><empty>TARGET:b</empty></sequence></scope><empty>TARGET:aSOURCE:b</empty></flow>";
    table(rows, after_start);
}

#[test]
fn scopes_and_handlers_are_checked() {
    let rows = "
        SA00003 | <scope exitOnStandardFault='yes'><scope><faultHandlers><catch faultName='b:missingReply'><empty/></catch></faultHandlers><empty/></scope></scope>
                | <scope exitOnStandardFault='yes'><faultHandlers><catch faultName='b:joinFailure'><rethrow/></catch></faultHandlers><empty/></scope>
        SA00006 | <scope><terminationHandler><rethrow/></terminationHandler><empty/></scope>
        SA00007 | <compensateScope target='A'/>
        SA00008 | <compensate/>
        SA00077 | <scope><terminationHandler><compensateScope target='A'/></terminationHandler><scope><scope name='A'>UNDO<empty/></scope></scope></scope>
        SA00078 | <scope><terminationHandler><compensateScope target='A'/></terminationHandler><scope name='A'><empty/></scope></scope>
                | <scope><terminationHandler><compensateScope target='A'/></terminationHandler><invoke name='A' OUT:place inputVariable='o'>UNDO</invoke></scope>
        SA00079 | <scope><terminationHandler><scope>UNDO<empty/></scope></terminationHandler><empty/></scope>
        SA00080 | <scope><faultHandlers/><empty/></scope>
        SA00081 | <invoke OUT:place inputVariable='o'><catch faultVariable='f'><empty/></catch></invoke>
        SA00091 | <scope isolated='yes'><scope isolated='yes'><empty/></scope></scope>
        SA00092 | <scope name='A'><empty/></scope><flow><scope name='A'><empty/></scope></flow>
                | <scope name='A'><scope name='A'><empty name='A'/></scope></scope>
        SA00093 | <invoke OUT:place inputVariable='o'><catch faultName='s:no'><empty/></catch><catch xmlns:t='urn:shop' faultName='t:no'><empty/></catch></invoke>";
    table(rows, after_start);
}

#[test]
fn sloppiness_with_one_meaning_is_a_warning_and_the_rest_an_error() {
    let rows = "
        (invalidValue)     | <scope isolated='true'><empty/></scope>
        invalidValue       | <scope isolated='maybe'><empty/></scope>
        invalidValue       | <throw faultName='nowhere:no'/>
        (misplacedElement) | <while><empty/><condition>$n</condition></while>
        misplacedElement   | <scope><empty/><empty/></scope>
        misplacedElement   | <else><empty/></else>
        (missingElement)   | <sequence/>
        missingElement     | <wait/>
        (unknownAttribute) | <scope><terminationHandler name='T'><empty/></terminationHandler><empty/></scope>
        unknownElement     | <switch/>
        unknownElement     | <exit xmlns=''/>
        (strayText)        | later
        (vendorExtension)  | <empty e:retry='3'><documentation>Any <b>text</b></documentation></empty>
        vendorExtension    | <extensionActivity><e:script/></extensionActivity>";
    table(rows, after_start);
}
