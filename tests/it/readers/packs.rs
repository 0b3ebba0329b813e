//! Packs, and the roles that they give to fields.

use rightshape::{Document, Record, Task, triage};
use serde_json::{Value, json};

use super::{accepted, bare, read, rows};
use crate::content::{broken, task, task_in};

const INVOICE: &str = "Ossel Tools Ltd\n4 Mill Yard, Leeds LS1 4AB\nINVOICE\nInvoice no: A-17\nInvoice date: 2031-03-20\n\
    Due date: 2031-04-19\nVAT no: GB204551807\nOrder no: PO-55\n\nBill to: Pell Dairy Ltd\n\n\
    Description\tQty\tUnit price\tAmount\nHinge\t4\t£20.00\t£80.00\nGlue\t2\t£10.00\t£20.00\n\
    Net\t£100.00\nVAT 20%\t£20.00\nTotal\t£120.00\nAmount due\t£120.00\nIBAN GB82 WEST 1234 5698 7654 32\n";

fn numbers(names: &[&str]) -> Value {
    let properties = names.iter().map(|name| (name.to_string(), json!({"type": ["number", "null"]})));
    json!({"type": "object", "properties": Value::Object(properties.collect())})
}

fn answer(record: Record) -> Value {
    record.candidate.unwrap_or(record.value)
}

fn judged(task: &Task, answer: Value, text: &str) -> Vec<String> {
    broken(&triage(task, &answer.to_string(), Some(&Document::new("test", text))))
}

/// `payable`, with each field and each member named `f0`, `f1` and so on.
fn renamed_payable() -> Task {
    let read = |file| std::fs::read_to_string(format!("grammars/payable/{file}")).unwrap();
    let (mut schema, toml): (Value, toml::Table) =
        (serde_json::from_str(&read("schema.json")).unwrap(), read("task.toml").parse().unwrap());
    let mut fields = toml::Table::new();
    fn rename(object: &mut Value, paths: [&str; 2], old: &toml::Value, new: &mut toml::Table) {
        let (required, mut kept) = (object["required"].take(), Vec::new());
        let Value::Object(members) = object["properties"].take() else { panic!("no object") };
        for (index, (name, mut member)) in members.into_iter().enumerate() {
            let key = format!("f{index}");
            let [old_path, new_path] = [format!("{}{name}", paths[0]), format!("{}{key}", paths[1])];
            let mut rules = old[&old_path].as_table().unwrap().clone();
            rules.iter_mut().filter(|(key, _)| key.ends_with("_of") || key.ends_with("_to")).for_each(|(_, total)| {
                *total = "f9".into();
            });
            new.insert(new_path.clone(), rules.into());
            if member.get("items").is_some() {
                rename(&mut member["items"], [&format!("{old_path}."), &format!("{new_path}.")], old, new);
            }
            kept.extend(required.as_array().unwrap().contains(&name.into()).then(|| key.clone()));
            object["properties"][key] = member;
        }
        object["required"] = kept.into();
    }
    rename(&mut schema, ["", ""], &toml["fields"], &mut fields);
    let mut own = toml::Table::from_iter(["format", "packs", "kinds"].map(|key| (key.into(), toml[key].clone())));
    own.insert("fields".into(), fields.into());
    task(&schema, &own.to_string())
}

/// The scalars of an answer, in order and without their keys.
fn scalars(value: &Value) -> Vec<Value> {
    match value {
        Value::Object(members) => members.values().flat_map(scalars).collect(),
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        scalar => vec![scalar.clone()],
    }
}

#[test]
fn with_roles_the_names_of_fields_change_nothing() {
    let (payable, renamed) = (Task::load("payable").unwrap(), renamed_payable());
    let credit = INVOICE.replace("INVOICE", "CREDIT NOTE");
    for text in [INVOICE, &credit] {
        assert_eq!(scalars(&accepted(&renamed, text)), scalars(&accepted(&payable, text)));
    }
    assert_eq!(accepted(&renamed, &credit)["f9"], -120.0);
    let two = format!("{INVOICE}\n{}", INVOICE.replace("A-17", "A-18"));
    assert_eq!(broken(&read(&renamed, &two)), ["several_documents"]);
}

#[cfg(feature = "documents")]
#[test]
fn an_e_invoice_fills_fields_by_their_roles() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bill.xml");
    let xml = r#"<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"><ID>A-17</ID>
        <IssueDate>2031-03-20</IssueDate><DocumentCurrencyCode>EUR</DocumentCurrencyCode>
        <AccountingSupplierParty><Party><PartyName><Name>Ossel Ltd</Name></PartyName></Party></AccountingSupplierParty>
        <LegalMonetaryTotal><TaxInclusiveAmount>80.00</TaxInclusiveAmount></LegalMonetaryTotal>
        <InvoiceLine><LineExtensionAmount>80.00</LineExtensionAmount><Item><Name>Hinge</Name></Item></InvoiceLine>
        </Invoice>"#;
    std::fs::write(&path, xml).unwrap();
    let document = rightshape::document::Reader::new().read(&[path]).next().unwrap().unwrap();
    let cascade = rightshape::Cascade::new(std::sync::Arc::new(rightshape::model::NoModel));
    let record = cascade.extract(&renamed_payable(), &document);
    assert_eq!(record.readers, ["e_invoice"]);
    let value = answer(record);
    assert_eq!([&value["f0"], &value["f3"], &value["f9"]], [&json!("Ossel Ltd"), &json!("A-17"), &json!(80.0)]);
    assert_eq!(rows(&value["f13"]), ["Hinge|||80"]);
}

#[test]
fn a_task_of_format_2_reads_a_language_that_its_own_pack_adds() {
    let task = Task::load("tests/data/formats/task-2").unwrap();
    let text = "Cei Cyf\nNODYN CREDYD\nRhif yr anfoneb: N-4\nDyddiad: 5 Mawrth 2031\nLlong: Seren y Môr\n\
        Rhaff\t30.00\nAngor\t45.00\nCyfanswm\t75.00\n";
    let value = answer(read(&task, text));
    assert_eq!(
        ["rhif", "dyddiad", "cwch", "cyfanswm", "tax"].map(|name| value[name].clone()),
        [json!("N-4"), json!("2031-03-05"), json!("Seren y Môr"), json!(-75.0), Value::Null]
    );
    assert_eq!(rows(&value["llinellau"]), ["Rhaff|-30", "Angor|-45"]);
    let dated = text.replace("5 Mawrth 2031", "05/03/2031").replace("Cei Cyf", "Cei Cyf, Caerdydd");
    assert_eq!(answer(read(&task.with_locale("en".parse().unwrap()), &dated))["dyddiad"], "2031-03-05");
}

fn with_pack(pack: &str, toml: &str) -> Result<Task, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.toml"), pack).unwrap();
    task_in(&folder, &numbers(&["a", "b"]), toml).map_err(|error| error.to_string())
}

const LISTED: &str = "format = 2\npacks = ['bills', './mine.toml']\n";

#[test]
fn what_a_pack_says_counts_in_the_hash() {
    let hash = |pack| with_pack(pack, LISTED).unwrap().id().hash.clone();
    assert_eq!(hash("words.yes = 'ie'"), hash("# Welsh\r\n[words]\r\nyes = \"ie\""));
    assert_ne!(hash("words.yes = 'ie'"), hash("words.yes = 'oes'"));
}

#[test]
fn a_fault_in_a_pack_or_a_role_names_its_place_and_remedy() {
    let roles = |fields: &str| format!("{LISTED}[fields]\n{fields}");
    for (pack, toml, wanted) in [
        (
            "words.sums.totl = 'x'",
            LISTED.into(),
            "mine.toml: no reader uses the list `words.sums.totl`; use one of sums.",
        ),
        ("words.yes = 5", LISTED.into(), "`words.yes` must be a string of words"),
        ("format = 9", LISTED.into(), "upgrade rightshape"),
        ("roles.vessel.captions = ['x']", LISTED.into(), "the role `vessel` is new, so it needs a `type`"),
        ("countries.XX.patterns = ['(']", LISTED.into(), "a pattern of `countries.XX` cannot be used"),
        ("countries.XX.currency = 'Euro'", LISTED.into(), "`Euro` is no ISO 4217 currency code"),
        ("", "packs = ['bils']".into(), "line 1: unknown pack `bils`: use bills"),
        ("", "packs = ['gone.toml']".into(), "gone.toml"),
        ("", "format = 1\npacks = []".into(), "need `format = 2`"),
        ("", "packs = []\nkinds = ['invoice']".into(), "add \"bills\""),
        ("", "fields.a.role = 'total'".into(), "add `packs = [\"bills\"]`"),
        ("", roles("a.role = 'due_date'"), "line 4: `a` cannot have the role `due_date`: for its type, use amount_due"),
        ("", roles("a.role = 'total'\nb.role = 'total'"), "`a` has the role `total` already"),
    ] {
        let error = with_pack(pack, &toml).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn two_taxes_are_not_both_the_one_tax() {
    for (names, captions) in [
        (["state_tax", "county_tax"], ["State tax", "County tax"]),
        (["cgst", "sgst"], ["CGST", "SGST"]),
        (["gst", "sst"], ["GST", "SST"]),
    ] {
        let [first, second] = captions;
        let text = format!("INVOICE\nSubtotal 2,000.00\n{first} 120.00\n{second} 30.00\nTotal 2,150.00");
        let task = bare(numbers(&[names[0], names[1], "total"]));
        assert_eq!(scalars(&accepted(&task, &text)), [120.0, 30.0, 2150.0]);
        let credit = text.replace("INVOICE", "CREDIT NOTE");
        assert_eq!(scalars(&accepted(&task, &credit)), [-120.0, -30.0, -2150.0]);
    }
}

#[test]
fn a_bare_schema_has_no_roles_on_what_is_no_bill() {
    let payslip = "Ossel Ltd\nEarnings\nBasic\t2,000.00\nOvertime\t400.00\nTotal earnings\t2,400.00\n\
        Deductions\nPAYE\t300.00\nPension\t100.00\nTotal\t400.00\n";
    let task = bare(numbers(&["gross_pay", "net_pay"]));
    assert_eq!(judged(&task, json!({"gross_pay": 2400}), payslip), [""; 0]);
    assert_eq!(answer(read(&task, payslip))["gross_pay"], Value::Null);

    // On a bill, `Gesamtbetrag` is the total. Elsewhere only the field's own words caption it.
    let total = |text: &str| answer(read(&bare(numbers(&["total"])), text))["total"].clone();
    assert_eq!(total("Rechnung\nGesamtbetrag 412,50"), 412.5);
    assert_eq!(total("Gesamtbetrag 412,50"), 412.5);
    for head in ["Versicherungsschein", "Wertpapierkauf\nISIN DE0007164600", "Payslip"] {
        assert_eq!(total(&format!("{head}\nGesamtbetrag 412,50")), Value::Null, "{head}");
    }
    // One field in five says little, so the document must be plain.
    let own = bare(numbers(&["total", "crates", "pallets", "drums", "sacks"]));
    assert_eq!(answer(read(&own, "Gesamtbetrag 412,50"))["total"], Value::Null);
    assert_eq!(answer(read(&own, "GUTSCHRIFT\nGesamtbetrag 412,50"))["total"], -412.5);
}

#[test]
fn a_task_of_format_1_keeps_its_roles_and_one_with_no_packs_has_none() {
    let schema = numbers(&["total", "crates", "pallets", "drums", "sacks"]);
    let total = |toml| answer(read(&task(&schema, toml), "Gesamtbetrag 412,50"))["total"].clone();
    assert_eq!(["format = 1", "", "packs = ['bills']"].map(total), [412.5; 3]);
    assert_eq!(["format = 2", "packs = []"].map(total), [Value::Null, Value::Null]);
}

#[test]
fn a_description_gives_the_role_that_a_name_does_not() {
    let schema = json!({"type": "object", "properties": {"owed": {"type": "number", "description": "Total to pay"}}});
    assert_eq!(accepted(&bare(schema), INVOICE)["owed"], 120.0);
}

#[test]
fn the_other_partys_tax_number_is_refused() {
    let (payable, right) = (Task::load("payable").unwrap(), accepted(&Task::load("payable").unwrap(), INVOICE));
    let mut wrong = right.clone();
    wrong["supplier_tax_id"] = "GB999000111".into();
    for caption in
        ["Customer VAT no:", "Your VAT no:", "VAT no. (customer):", "USt-IdNr. des Kunden:", "N° TVA client :"]
    {
        let only = INVOICE.replace("VAT no: GB204551807", &format!("{caption} GB999000111"));
        assert_eq!(judged(&payable, wrong.clone(), &only), ["uncued /supplier_tax_id"], "{caption}");
        assert_eq!(answer(read(&payable, &only))["supplier_tax_id"], Value::Null, "{caption}");
        let both = format!("{only}Our VAT no: GB204551807");
        assert_eq!(accepted(&payable, &both)["supplier_tax_id"], "GB204551807", "{caption}");
    }
}

#[test]
fn the_total_of_a_tax_summary_is_not_the_total() {
    let task = bare(numbers(&["total"]));
    let items = ["Paper 66.00\nInk 40.00", "Widget 1 106.00 SR"];
    for (items, gross) in items.into_iter().flat_map(|items| ["VISA", "Nett", "Cash"].map(|gross| (items, gross))) {
        for summary in [
            "GST Summary\tAmount\tTax\nSR 6%\t100.00\t6.00\nTOTAL\t100.00\t6.00",
            "Tax summary\nSR 6% 100.00 6.00\nTOTAL 6.00",
            "Tax summary\nA 10% 40.00 4.00\nB 3.33% 60.00 2.00\nTOTAL 100.00\nTax 6.00",
            "Taxable 100.00\nGST 6.00\nTOTAL 6.00",
            "GST Summary\nGST 6% 6.00\nTOTAL 6.00\nBase 100.00",
        ] {
            let text = format!("RECEIPT\n{items}\n{gross} 106.00\n{summary}");
            assert_eq!(answer(read(&task, &text))["total"], 106.0, "{text}");
            for wrong in [100, 6] {
                assert_eq!(judged(&task, json!({"total": wrong}), &text), ["uncued /total"], "{text}");
            }
        }
    }
    // With no rate and no base, nothing shows what the tax is part of.
    assert_eq!(
        broken(&read(&task, "RECEIPT\nPaper 106.00\nNett 106.00\nGST 6.00\nTOTAL 6.00")),
        ["low_confidence /total"]
    );
    assert_eq!(accepted(&task, "RECEIPT\nSubtotal 106.00\nDiscount 6.00\nTotal 100.00")["total"], 100.0);
}

#[test]
fn a_stamped_invoice_is_a_credit_or_another_kind() {
    let task = Task::load("invoice").unwrap();
    for heading in ["KREDITNOTA", "REFUND", "STORNO", "CANCELLATION INVOICE"] {
        assert_eq!(accepted(&task, &INVOICE.replace("INVOICE", heading))["total"], -120.0, "{heading}");
    }
    for heading in ["VOID", "DRAFT", "REMINDER", "THIS IS NOT AN INVOICE"] {
        assert_eq!(broken(&read(&task, &INVOICE.replace("INVOICE", heading))), ["wrong_kind"], "{heading}");
    }
}

#[test]
fn a_reply_that_asks_for_another_amount_puts_the_total_in_doubt() {
    let task = bare(numbers(&["total"]));
    let quoted: String = INVOICE.lines().map(|line| format!("> {line}\n")).collect();
    for below in [
        quoted.clone(),
        format!("On 20 March 2031, Ossel wrote:\n{quoted}"),
        format!("-----Original Message-----\n{INVOICE}"),
        format!("From: accounts@ossel.example\n{INVOICE}"),
    ] {
        for reply in ["Please pay GBP 96.00 only.", "Bitte überweisen Sie nur 96,00 GBP."] {
            let text = format!("Hello,\n{reply}\n\n{below}");
            assert_eq!(broken(&read(&task, &text)), ["conflicting_values /total"], "{text}");
            assert_eq!(judged(&task, json!({"total": 96}), &text), [""; 0], "{text}");
        }
        for reply in ["Please pay the £120.00 by Friday.", "Pell SA, au capital de 10 000,00 €"] {
            assert_eq!(accepted(&task, &format!("Hello,\n{reply}\n\n{below}"))["total"], 120.0, "{reply}");
        }
    }
}

fn text_field(name: &str) -> Task {
    bare(json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}))
}

#[test]
fn markdown_is_no_part_of_a_value() {
    let task = text_field("named_insured");
    for text in [
        "**Named Insured:** Pell Ltd",
        "**Named Insured**: Pell Ltd",
        "- __Named Insured:__ Pell Ltd",
        "Named Insured: **Pell Ltd**",
        "**Named Insured: Pell Ltd**",
        "| **Named Insured:** | *Pell Ltd* |",
    ] {
        assert_eq!(accepted(&task, text)["named_insured"], "Pell Ltd", "{text}");
    }
    let line = "**Named Insured:** Pell Ltd";
    let copied = triage(&task, &json!({"named_insured": line}).to_string(), Some(&Document::new("test", line)));
    assert_eq!(copied.value["named_insured"], "Pell Ltd");
    assert_eq!(accepted(&text_field("card"), "**Card:** **** 1234")["card"], "**** 1234");
}

#[test]
fn a_number_in_groups_is_read_whole() {
    for name in ["phone", "phone_number"] {
        for number in ["(212) 841- 8787", "(212)841-8787", "212 -841 -8787", "030/ 841 8787"] {
            let (task, text) = (text_field(name), format!("Phone: {number}\nFax: 555 0100"));
            assert_eq!(accepted(&task, &text)[name], number);
        }
        let cut = judged(&text_field(name), json!({name: "(212) 841"}), "Phone: (212) 841- 8787");
        assert_eq!(cut, [format!("uncued /{name}")]);
    }
}
