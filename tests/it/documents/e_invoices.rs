//! An e-invoice follows EN 16931, and its print is compared on every field that both give.

use fastrand::Rng;
use rightshape::document::Reader;
use rightshape::{Record, Task};
use serde_json::json;

use super::inbox::with_xml;
use super::office::read_file;
use super::{by_code, pick, read};

const IBAN: &str = "DE89370400440532013000";
const OTHER_IBAN: &str = "GB82WEST12345698765432";

/// The amounts of an invoice: two rows, their sum, the net total, the tax, the total and what is due.
fn amounts(one: u32, two: u32) -> [String; 7] {
    let (net, tax) = (one + two, (one + two) / 5);
    [one, two, net, net, tax, net + tax, net + tax].map(|amount| format!("{amount}.00"))
}

fn ubl(code: &str, [one, two, rows, net, tax, total, due]: &[String; 7]) -> String {
    let line = |name, amount| {
        format!(
            "<InvoiceLine><LineExtensionAmount>{amount}</LineExtensionAmount><Item><Name>{name}</Name></Item></InvoiceLine>"
        )
    };
    let party = |name| format!("<Party><PartyName><Name>{name}</Name></PartyName></Party>");
    format!(
        "<Invoice xmlns='urn:oasis:names:specification:ubl:schema:xsd:Invoice-2'><ID>A-1</ID><IssueDate>2031-03-14</IssueDate>\
         <DueDate>2031-04-14</DueDate><InvoiceTypeCode>{code}</InvoiceTypeCode><DocumentCurrencyCode>GBP</DocumentCurrencyCode>\
         <AccountingSupplierParty>{}</AccountingSupplierParty><AccountingCustomerParty>{}</AccountingCustomerParty>\
         <PaymentMeans><PayeeFinancialAccount><ID>{IBAN}</ID></PayeeFinancialAccount></PaymentMeans>\
         <TaxTotal><TaxAmount>{tax}</TaxAmount><TaxSubtotal><TaxAmount>{tax}</TaxAmount><TaxCategory><Percent>20</Percent></TaxCategory></TaxSubtotal></TaxTotal>\
         <LegalMonetaryTotal><LineExtensionAmount>{rows}</LineExtensionAmount><TaxExclusiveAmount>{net}</TaxExclusiveAmount>\
         <TaxInclusiveAmount>{total}</TaxInclusiveAmount><PayableAmount>{due}</PayableAmount></LegalMonetaryTotal>{}{}</Invoice>",
        party("Ossel Tools Ltd"),
        party("Pell Dairy Ltd"),
        line("Saw", one),
        line("File", two)
    )
}

fn cii(code: &str, [one, two, rows, net, tax, total, due]: &[String; 7]) -> String {
    let line = |name, amount| {
        format!(
            "<IncludedSupplyChainTradeLineItem><SpecifiedTradeProduct><Name>{name}</Name></SpecifiedTradeProduct><SpecifiedLineTradeSettlement>\
             <SpecifiedTradeSettlementLineMonetarySummation><LineTotalAmount>{amount}</LineTotalAmount>\
             </SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>"
        )
    };
    format!(
        "<CrossIndustryInvoice><ExchangedDocument><ID>A-1</ID><TypeCode>{code}</TypeCode><IssueDateTime><DateTimeString>20310314</DateTimeString>\
         </IssueDateTime></ExchangedDocument><SupplyChainTradeTransaction>{}{}<ApplicableHeaderTradeAgreement><SellerTradeParty>\
         <Name>Ossel Tools Ltd</Name></SellerTradeParty></ApplicableHeaderTradeAgreement><ApplicableHeaderTradeSettlement>\
         <InvoiceCurrencyCode>GBP</InvoiceCurrencyCode><ApplicableTradeTax><CalculatedAmount>{tax}</CalculatedAmount></ApplicableTradeTax>\
         <SpecifiedTradeSettlementHeaderMonetarySummation><LineTotalAmount>{rows}</LineTotalAmount><TaxBasisTotalAmount>{net}</TaxBasisTotalAmount>\
         <TaxTotalAmount currencyID='SEK'>999</TaxTotalAmount><TaxTotalAmount currencyID='GBP'>{tax}</TaxTotalAmount>\
         <GrandTotalAmount>{total}</GrandTotalAmount><DuePayableAmount>{due}</DuePayableAmount></SpecifiedTradeSettlementHeaderMonetarySummation>\
         </ApplicableHeaderTradeSettlement></SupplyChainTradeTransaction></CrossIndustryInvoice>",
        line("Saw", one),
        line("File", two)
    )
}

const PRINT: &str = "Ossel Tools Ltd\n4 Mill Yard\n\nINVOICE\nInvoice no: A-1\nInvoice date: 14 March 2031\nDue date: 14 April 2031\n\
    Bill to: Pell Dairy Ltd\n\nDescription\tAmount\nSaw\t60.00\nFile\t40.00\nNet total\t100.00\nVAT 20%\t20.00\nTotal GBP\t120.00\n\n\
    IBAN: DE89 3704 0044 0532 0130 00";

fn payable(name: &str, file: impl AsRef<[u8]>) -> Record {
    by_code(&Task::load("payable").unwrap(), &read(name, file))
}

#[test]
fn the_type_code_gives_the_sign_and_any_wrong_amount_is_refused() {
    let task = Task::load("payable").unwrap();
    let codes = [
        ("380", 1.0),
        ("384", 1.0),
        ("875", 1.0),
        ("381", -1.0),
        ("308", -1.0),
        ("420", -1.0),
        ("458", -1.0),
        ("532", -1.0),
        ("503", -1.0),
    ];
    for seed in 0..72 {
        let random = &mut Rng::with_seed(seed);
        let (write, (code, sign)) = (pick(random, &[ubl, cii]), codes[seed as usize % codes.len()]);
        let mut amounts = amounts(5 * random.u32(1..200), 5 * random.u32(1..200));
        let extract = |xml: String| by_code(&task, &read("a.xml", xml));
        let record = extract(write(code, &amounts));
        assert_eq!(
            record.value["total"].as_f64(),
            amounts[5].parse().ok().map(|total: f64| sign * total),
            "{code}: {:?}",
            record.violations
        );
        assert!(extract(write("220", &amounts)).violations[0].message.contains("BR-CL-01"));

        let wrong = &mut amounts[random.usize(..7)];
        *wrong = wrong.replace('.', pick(random, &["0.", ","]));
        let record = extract(write(code, &amounts));
        assert!(
            record.violations.iter().any(|own| own.message.contains("cannot be trusted")),
            "{amounts:?}: {record:?}"
        );
    }
}

#[test]
fn what_profiles_write_differently_gives_the_same_answer() {
    let plain = ubl("380", &amounts(60, 40));
    let expected = payable("a.xml", &plain).value;
    assert_eq!((&expected["iban"], &expected["order_number"]), (&json!(IBAN), &json!(null)));
    let in_kronor = "<TaxTotal><TaxAmount currencyID='SEK'>250</TaxAmount><TaxSubtotal><TaxAmount currencyID='SEK'>250</TaxAmount></TaxSubtotal></TaxTotal>";
    for (old, new) in [
        ("<TaxTotal>", &*format!("{in_kronor}<TaxTotal>")),
        (
            "<PaymentMeans>",
            "<PaymentMeans><PayeeFinancialAccount><ID>5555-1234</ID></PayeeFinancialAccount></PaymentMeans><PaymentMeans>",
        ),
        ("<DueDate>", "<OrderReference><ID>NA</ID></OrderReference><DueDate>"),
    ] {
        assert_eq!(payable("a.xml", plain.replace(old, new)).value, expected, "{new}");
    }
    let danish = plain.replace("<DueDate>", "<CustomizationID>OIOUBL-2.02</CustomizationID><DueDate>");
    assert_eq!(payable("a.xml", danish.replace("ExclusiveAmount>100", "ExclusiveAmount>20")).value, expected);

    let test = "<ExchangedDocumentContext><TestIndicator><Indicator>true</Indicator></TestIndicator></ExchangedDocumentContext><ExchangedDocument>";
    let record = payable("a.xml", cii("380", &amounts(60, 40)).replace("<ExchangedDocument>", test));
    assert!(record.violations[0].message.contains("marked as a test"));
}

#[test]
fn a_print_that_differs_in_any_field_is_refused() {
    let xml = ubl("380", &amounts(60, 40));
    let extract = |old: &str, new: &str| payable("a.pdf", with_xml(&[PRINT.replace(old, new)], &xml));
    let printed_iban = "DE89 3704 0044 0532 0130 00";
    for (old, new) in [
        ("A-1", "A-1"),
        ("Ossel Tools Ltd", "Ossel Tools Limited"),
        ("Due date: 14 April 2031", ""),
        (printed_iban, &format!("{OTHER_IBAN}\nIBAN: {IBAN}")),
    ] {
        let record = extract(old, new);
        assert!(record.is_accepted(), "{new}: {:?}", record.violations);
    }
    for (old, new) in [
        ("INVOICE", "CREDIT NOTE"),
        ("Ossel Tools", "Quillby Tools"),
        ("Pell Dairy", "Tarn Mills"),
        ("14 April", "28 April"),
        ("GBP", "EUR"),
        ("60.00\nFile\t40.00", "70.00\nFile\t30.00"),
        (printed_iban, OTHER_IBAN),
        (printed_iban, &format!("{OTHER_IBAN}\nIBAN: NL91 ABNA 0417 1643 00")),
    ] {
        let record = extract(old, new);
        assert!(
            record.violations.iter().any(|own| own.message.starts_with("the XML gives")),
            "{new}: {:?}",
            record.violations
        );
    }
}

#[test]
fn the_xml_of_one_invoice_does_not_answer_for_the_others_in_its_pdf() {
    let task = Task::load("invoice").unwrap();
    let pages = ["A-0", "A-1", "A-2"].map(|number| PRINT.replace("A-1", number));
    let file = with_xml(&pages, &ubl("380", &amounts(60, 40)));
    assert_eq!(by_code(&task, &read("a.pdf", &file)).violations[0].rule, "several_documents");
    let records: Vec<_> =
        read_file(&Reader::new().split(), "a.pdf", &file).iter().flatten().map(|own| by_code(&task, own)).collect();
    let numbers: Vec<_> =
        records.iter().map(|own| (own.value["invoice_number"].as_str(), own.readers == ["e_invoice"])).collect();
    assert_eq!(numbers, [(Some("A-0"), false), (Some("A-1"), true), (Some("A-2"), false)]);
}
