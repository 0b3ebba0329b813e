//! The Universal Business Language of Peppol, XRechnung and Denmark's OIOUBL.

use roxmltree::Node;

use super::rules::Stated;
use super::{Reader, all, content, is_in, text};
use crate::structure::{EInvoice, EItem};

const CREDIT_NOTE: &str = "381";

pub(super) fn read(root: Node, reader: &Reader) -> (EInvoice, Stated) {
    let name = |party: &str| {
        let named = |path| text(root, &format!("{party}/Party/{path}"));
        named("PartyLegalEntity/RegistrationName").or_else(|| named("PartyName/Name"))
    };
    let mut schemes = all(root, "AccountingSupplierParty/Party/PartyTaxScheme");
    schemes.sort_by_key(|scheme| text(*scheme, "TaxScheme/ID").as_deref() != Some("VAT"));
    let item = |line| {
        Some(EItem {
            description: text(line, "Item/Name").or_else(|| text(line, "Item/Description")),
            quantity: reader.amount(line, "InvoicedQuantity|CreditedQuantity"),
            unit_price: reader.unit_price(line, "Price/PriceAmount", "Price/BaseQuantity"),
            amount: reader.amount(line, "LineExtensionAmount")?,
        })
    };
    let currency = text(root, "DocumentCurrencyCode");
    let is_own_tax = |tax: &Node| all(*tax, "TaxAmount").into_iter().all(|own| is_in(currency.as_deref(), own));
    let tax_totals: Vec<_> = all(root, "TaxTotal").into_iter().filter(is_own_tax).collect();
    let taxes = tax_totals.iter().flat_map(|total| all(*total, "TaxSubtotal")).filter(is_own_tax);
    let tax = |tax| Some((reader.amount(tax, "TaxCategory/Percent"), reader.amount(tax, "TaxAmount")?));
    let taxes = taxes.filter_map(tax).collect();
    let sum = |name: &str| reader.decimal(root, &format!("LegalMonetaryTotal/{name}"));
    let is_credit = root.tag_name().name() == "CreditNote";
    let stated = Stated {
        type_code: if is_credit { Some(CREDIT_NOTE.into()) } else { text(root, "InvoiceTypeCode") },
        is_test: false,
        accounts: all(root, "PaymentMeans/PayeeFinancialAccount/ID").into_iter().filter_map(content).collect(),
        rows: sum("LineExtensionAmount"),
        allowances: sum("AllowanceTotalAmount"),
        charges: sum("ChargeTotalAmount"),
        // Outside EN 16931, each kind of tax may have a total of its own.
        tax: if let [total] = tax_totals[..] { reader.decimal(total, "TaxAmount") } else { None },
        prepaid: sum("PrepaidAmount"),
        rounding: sum("PayableRoundingAmount"),
        has_nested_rows: false,
        has_other_payments: !all(root, "WithholdingTaxTotal|PrepaidPayment").is_empty(),
    };
    // OIOUBL 2 is older than the standard, and gives the tax where that has the net total.
    let is_oioubl = text(root, "CustomizationID").is_some_and(|own| own.starts_with("OIOUBL-2"));
    let from_rows = || {
        stated.rows?.checked_sub(stated.allowances.unwrap_or_default())?.checked_add(stated.charges.unwrap_or_default())
    };
    let net = if is_oioubl { from_rows() } else { sum("TaxExclusiveAmount") };
    let invoice = EInvoice {
        number: text(root, "ID"),
        issue_date: reader.date(root, "IssueDate"),
        due_date: reader.date(root, "DueDate").or_else(|| reader.date(root, "PaymentMeans/PaymentDueDate")),
        supplier: name("AccountingSupplierParty"),
        supplier_tax_id: schemes.into_iter().find_map(|scheme| text(scheme, "CompanyID")),
        buyer: name("AccountingCustomerParty"),
        order_number: text(root, "OrderReference/ID"),
        currency,
        net: net.map(|net| net.to_string()),
        total: sum("TaxInclusiveAmount").map(|total| total.to_string()),
        amount_due: sum("PayableAmount").map(|due| due.to_string()),
        taxes,
        items: all(root, "InvoiceLine|CreditNoteLine").into_iter().filter_map(item).collect(),
        ..EInvoice::default()
    };
    (invoice, stated)
}
