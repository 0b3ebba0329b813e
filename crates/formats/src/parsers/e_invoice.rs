//! Electronic invoices: UBL, and the CII of ZUGFeRD, Factur-X and XRechnung.

use std::fmt::Write;

use rightshape_page::name_as_phrase;
use roxmltree::{Document, Node};
use rust_decimal::Decimal;

use super::super::structure::{EInvoice, EItem, Member};
use super::{Parsed, html};
use crate::Unreadable;

/// The type codes of UNTDID 1001 that are credit notes, and the one of a pro forma.
const CREDIT_NOTES: [&str; 7] = ["81", "83", "261", "262", "296", "381", "396"];
const PRO_FORMA: &str = "325";
/// Longer values are attached files.
const MAX_VALUE_BYTES: usize = 4000;

/// A bare XML file. Its text has the invoice as it would be printed, and then every other value.
pub(super) fn parse(bytes: &[u8]) -> Result<Parsed, Unreadable> {
    let xml = html::decode(bytes, None)?;
    let tree = Document::parse(&xml)
        .map_err(|error| Unreadable::invalid(format!("the e-invoice is not valid XML: {error}; get a new copy")))?;
    let invoice = read(tree.root_element())
        .ok_or(Unreadable::invalid("it is no UBL or CII invoice; rename it to .txt to read it as text"))?;
    let text = format!("{}\n\n{}", summary(&invoice), details(tree.root_element()));
    let member = Member { range: 0..text.len(), e_invoice: Some(invoice), ..Member::default() };
    Ok(Parsed { members: vec![member], ..text.into() })
}

/// The invoice in a file that a PDF embeds, if it is one.
pub(super) fn embedded(bytes: &[u8]) -> Option<EInvoice> {
    let invoice = read(Document::parse(&html::decode(bytes, None).ok()?).ok()?.root_element())?;
    Some(EInvoice { has_print: true, ..invoice })
}

fn read(root: Node) -> Option<EInvoice> {
    match root.tag_name().name() {
        "CrossIndustryInvoice" | "CrossIndustryDocument" => Some(cii(root)),
        "Invoice" | "CreditNote" if root.tag_name().namespace()?.contains(":ubl:") => Some(ubl(root)),
        _ => None,
    }
}

/// The elements at a path of names, each of which may have alternatives: `A|B/C`.
fn all<'a, 'x>(node: Node<'a, 'x>, path: &str) -> Vec<Node<'a, 'x>> {
    path.split('/').fold(vec![node], |nodes, names| {
        let children = nodes.into_iter().flat_map(|node| node.children());
        children.filter(|child| names.split('|').any(|name| child.tag_name().name() == name)).collect()
    })
}

fn content(node: Node) -> Option<String> {
    let words: Vec<_> =
        node.children().filter(Node::is_text).flat_map(|text| text.text()).flat_map(str::split_whitespace).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

fn text(node: Node, path: &str) -> Option<String> {
    all(node, path).into_iter().find_map(content)
}

fn amount(node: Node, path: &str) -> Option<String> {
    Some(text(node, path)?.parse::<Decimal>().ok()?.to_string())
}

/// `20310415`, or `2031-04-15` with or without a zone.
fn date(node: Node, path: &str) -> Option<String> {
    let digits = text(node, path)?.replace('-', "");
    Some(digits.get(..8)?.parse::<jiff::civil::Date>().ok()?.to_string())
}

/// A price may be given for 100 pieces.
fn unit_price(price: Node, value: &str, base: &str) -> Option<String> {
    let [value, base] = [value, base].map(|path| text(price, path).and_then(|text| text.parse::<Decimal>().ok()));
    match base.filter(|base| !base.is_zero() && *base != Decimal::ONE) {
        Some(base) => Some(value?.checked_div(base)?.round_dp(10).normalize().to_string()),
        None => Some(value?.to_string()),
    }
}

fn title(code: Option<String>) -> String {
    match code.as_deref().unwrap_or_default() {
        code if CREDIT_NOTES.contains(&code) => "Credit note",
        PRO_FORMA => "Pro forma invoice",
        _ => "Invoice",
    }
    .into()
}

/// The second names are those of ZUGFeRD 1.
fn cii(root: Node) -> EInvoice {
    let within = |node, path| all(node, path).first().copied().unwrap_or(node);
    let head = within(root, "ExchangedDocument|HeaderExchangedDocument");
    let trade = within(root, "SupplyChainTradeTransaction|SpecifiedSupplyChainTradeTransaction");
    let agreement = within(trade, "ApplicableHeaderTradeAgreement|ApplicableSupplyChainTradeAgreement");
    let settlement = within(trade, "ApplicableHeaderTradeSettlement|ApplicableSupplyChainTradeSettlement");
    let sums =
        within(settlement, "SpecifiedTradeSettlementHeaderMonetarySummation|SpecifiedTradeSettlementMonetarySummation");
    let mut tax_ids = all(agreement, "SellerTradeParty/SpecifiedTaxRegistration/ID");
    tax_ids.sort_by_key(|id| id.attribute("schemeID") != Some("VA"));
    let item = |line| {
        let price =
            within(line, "SpecifiedLineTradeAgreement|SpecifiedSupplyChainTradeAgreement/NetPriceProductTradePrice");
        let settlement = within(line, "SpecifiedLineTradeSettlement|SpecifiedSupplyChainTradeSettlement");
        let sums =
            "SpecifiedTradeSettlementLineMonetarySummation|SpecifiedTradeSettlementMonetarySummation/LineTotalAmount";
        // A line that only groups others or remarks on them is not billed.
        let role = text(line, "AssociatedDocumentLineDocument/LineStatusReasonCode");
        if matches!(role.as_deref(), Some("GROUP" | "INFORMATION")) {
            return None;
        }
        Some(EItem {
            description: text(line, "SpecifiedTradeProduct/Name|Description"),
            quantity: amount(line, "SpecifiedLineTradeDelivery|SpecifiedSupplyChainTradeDelivery/BilledQuantity"),
            unit_price: unit_price(price, "ChargeAmount", "BasisQuantity"),
            amount: amount(settlement, sums)?,
        })
    };
    let tax = |tax| Some((amount(tax, "RateApplicablePercent|ApplicablePercent"), amount(tax, "CalculatedAmount")?));
    EInvoice {
        title: title(text(head, "TypeCode")),
        number: text(head, "ID"),
        issue_date: date(head, "IssueDateTime/DateTimeString"),
        due_date: date(settlement, "SpecifiedTradePaymentTerms/DueDateDateTime/DateTimeString"),
        supplier: text(agreement, "SellerTradeParty/Name"),
        supplier_tax_id: tax_ids.into_iter().find_map(content),
        buyer: text(agreement, "BuyerTradeParty/Name"),
        order_number: text(agreement, "BuyerOrderReferencedDocument/IssuerAssignedID|ID"),
        currency: text(settlement, "InvoiceCurrencyCode"),
        net: amount(sums, "TaxBasisTotalAmount"),
        total: amount(sums, "GrandTotalAmount"),
        amount_due: amount(sums, "DuePayableAmount"),
        iban: text(settlement, "SpecifiedTradeSettlementPaymentMeans/PayeePartyCreditorFinancialAccount/IBANID"),
        taxes: all(settlement, "ApplicableTradeTax").into_iter().filter_map(tax).collect(),
        items: all(trade, "IncludedSupplyChainTradeLineItem").into_iter().filter_map(item).collect(),
        has_print: false,
    }
}

fn ubl(root: Node) -> EInvoice {
    let name = |party: &str| {
        let named = |path| text(root, &format!("{party}/Party/{path}"));
        named("PartyLegalEntity/RegistrationName").or_else(|| named("PartyName/Name"))
    };
    let mut schemes = all(root, "AccountingSupplierParty/Party/PartyTaxScheme");
    schemes.sort_by_key(|scheme| text(*scheme, "TaxScheme/ID").as_deref() != Some("VAT"));
    let item = |line| {
        Some(EItem {
            description: text(line, "Item/Name").or_else(|| text(line, "Item/Description")),
            quantity: amount(line, "InvoicedQuantity|CreditedQuantity"),
            unit_price: unit_price(line, "Price/PriceAmount", "Price/BaseQuantity"),
            amount: amount(line, "LineExtensionAmount")?,
        })
    };
    let tax = |tax| Some((amount(tax, "TaxCategory/Percent"), amount(tax, "TaxAmount")?));
    let is_credit = root.tag_name().name() == "CreditNote";
    // The same element holds accounts that are no IBAN.
    let is_iban =
        |account: &String| account.len() > 14 && account.bytes().take(2).all(|byte| byte.is_ascii_uppercase());
    EInvoice {
        title: title(if is_credit { Some(CREDIT_NOTES[0].into()) } else { text(root, "InvoiceTypeCode") }),
        number: text(root, "ID"),
        issue_date: date(root, "IssueDate"),
        due_date: date(root, "DueDate").or_else(|| date(root, "PaymentMeans/PaymentDueDate")),
        supplier: name("AccountingSupplierParty"),
        supplier_tax_id: schemes.into_iter().find_map(|scheme| text(scheme, "CompanyID")),
        buyer: name("AccountingCustomerParty"),
        order_number: text(root, "OrderReference/ID"),
        currency: text(root, "DocumentCurrencyCode"),
        net: amount(root, "LegalMonetaryTotal/TaxExclusiveAmount"),
        total: amount(root, "LegalMonetaryTotal/TaxInclusiveAmount"),
        amount_due: amount(root, "LegalMonetaryTotal/PayableAmount"),
        iban: text(root, "PaymentMeans/PayeeFinancialAccount/ID").filter(is_iban),
        taxes: all(root, "TaxTotal/TaxSubtotal").into_iter().filter_map(tax).collect(),
        items: all(root, "InvoiceLine|CreditNoteLine").into_iter().filter_map(item).collect(),
        has_print: false,
    }
}

fn summary(invoice: &EInvoice) -> String {
    let lines = |pairs: &[(&str, &Option<String>)], between: &str| -> String {
        pairs.iter().filter_map(|(caption, value)| Some(format!("{caption}{between}{}\n", value.as_ref()?))).collect()
    };
    let head = [
        ("Supplier", &invoice.supplier),
        ("Supplier's tax number", &invoice.supplier_tax_id),
        ("Bill to", &invoice.buyer),
        ("Invoice number", &invoice.number),
        ("Invoice date", &invoice.issue_date),
        ("Due date", &invoice.due_date),
        ("Order number", &invoice.order_number),
        ("Currency", &invoice.currency),
        ("IBAN", &invoice.iban),
    ];
    let mut text = format!("{}\n\n{}\nDescription\tQuantity\tUnit price\tAmount\n", invoice.title, lines(&head, ": "));
    for EItem { description, quantity, unit_price, amount } in &invoice.items {
        let cells = [description, quantity, unit_price].map(|cell| cell.as_deref().unwrap_or_default());
        let _ = writeln!(text, "{}\t{amount}", cells.join("\t"));
    }
    text += &format!("\n{}", lines(&[("Net total", &invoice.net)], "\t"));
    for (rate, amount) in &invoice.taxes {
        let _ = writeln!(text, "VAT{}\t{amount}", rate.as_ref().map(|rate| format!(" {rate}%")).unwrap_or_default());
    }
    text += &lines(&[("Total", &invoice.total), ("Amount due", &invoice.amount_due)], "\t");
    text.trim_end().into()
}

/// What the summary has no place for, such as addresses and notes: a line for each group of values that is no sum.
fn details(root: Node) -> String {
    let is_figure =
        |node: &Node| ["Amount", "Quantity", "Percent", "Code"].iter().any(|end| node.tag_name().name().ends_with(end));
    let is_wanted =
        |node: &Node| !is_figure(node) || ["PostcodeCode", "IdentificationCode"].contains(&node.tag_name().name());
    let line = |group: Node| {
        let value = |node: Node| {
            let content = content(node).filter(|content| content.len() <= MAX_VALUE_BYTES)?;
            Some(format!("{}: {content}", name_as_phrase(node.tag_name().name())))
        };
        let values: Vec<_> = group.children().filter(Node::is_element).filter(is_wanted).filter_map(value).collect();
        let mut path: Vec<_> = group.ancestors().take_while(|node| *node != root).take(3).collect();
        path.reverse();
        let path: Vec<_> = path.iter().map(|node| name_as_phrase(node.tag_name().name())).collect();
        (!values.is_empty()).then(|| format!("{} - {}", path.join(", "), values.join("; ")))
    };
    root.descendants().filter(Node::is_element).filter_map(line).collect::<Vec<_>>().join("\n")
}
