//! The Cross Industry Invoice of ZUGFeRD, Factur-X and XRechnung. The second of two names is that of ZUGFeRD 1.

use roxmltree::Node;

use super::rules::Stated;
use super::{Reader, all, content, is_in, text};
use crate::structure::{EInvoice, EItem};

pub(super) fn read(root: Node, reader: &Reader) -> (EInvoice, Stated) {
    let head = within(root, "ExchangedDocument|HeaderExchangedDocument");
    let trade = within(root, "SupplyChainTradeTransaction|SpecifiedSupplyChainTradeTransaction");
    let agreement = within(trade, "ApplicableHeaderTradeAgreement|ApplicableSupplyChainTradeAgreement");
    let settlement = within(trade, "ApplicableHeaderTradeSettlement|ApplicableSupplyChainTradeSettlement");
    let sums =
        within(settlement, "SpecifiedTradeSettlementHeaderMonetarySummation|SpecifiedTradeSettlementMonetarySummation");
    let currency = text(settlement, "InvoiceCurrencyCode");
    let lines = all(trade, "IncludedSupplyChainTradeLineItem");
    let mut tax_ids = all(agreement, "SellerTradeParty/SpecifiedTaxRegistration/ID");
    tax_ids.sort_by_key(|id| id.attribute("schemeID") != Some("VA"));
    let tax = |tax| {
        Some((reader.amount(tax, "RateApplicablePercent|ApplicablePercent"), reader.amount(tax, "CalculatedAmount")?))
    };
    let accounts = all(settlement, "SpecifiedTradeSettlementPaymentMeans/PayeePartyCreditorFinancialAccount/IBANID");
    let tax_total = all(sums, "TaxTotalAmount").into_iter().find(|own| is_in(currency.as_deref(), *own));
    let test = text(root, "ExchangedDocumentContext|SpecifiedExchangedDocumentContext/TestIndicator/Indicator");
    let stated = Stated {
        type_code: text(head, "TypeCode"),
        is_test: matches!(test.as_deref(), Some("true" | "1")),
        accounts: accounts.into_iter().filter_map(content).collect(),
        rows: reader.decimal(sums, "LineTotalAmount"),
        allowances: reader.decimal(sums, "AllowanceTotalAmount"),
        charges: reader.decimal(sums, "ChargeTotalAmount"),
        tax: tax_total.and_then(|own| content(own)?.parse().ok()),
        prepaid: reader.decimal(sums, "TotalPrepaidAmount"),
        rounding: reader.decimal(sums, "RoundingAmount"),
        has_nested_rows: lines.iter().any(|line| text(*line, "AssociatedDocumentLineDocument/ParentLineID").is_some()),
        has_other_payments: !all(settlement, "SpecifiedFinancialAdjustment").is_empty(),
    };
    let invoice = EInvoice {
        number: text(head, "ID"),
        issue_date: reader.date(head, "IssueDateTime/DateTimeString"),
        due_date: reader.date(settlement, "SpecifiedTradePaymentTerms/DueDateDateTime/DateTimeString"),
        supplier: text(agreement, "SellerTradeParty/Name"),
        supplier_tax_id: tax_ids.into_iter().find_map(content),
        buyer: text(agreement, "BuyerTradeParty/Name"),
        order_number: text(agreement, "BuyerOrderReferencedDocument/IssuerAssignedID|ID"),
        currency,
        net: reader.amount(sums, "TaxBasisTotalAmount"),
        total: reader.amount(sums, "GrandTotalAmount"),
        amount_due: reader.amount(sums, "DuePayableAmount"),
        taxes: all(settlement, "ApplicableTradeTax").into_iter().filter_map(tax).collect(),
        items: lines.into_iter().filter_map(|line| item(line, reader)).collect(),
        ..EInvoice::default()
    };
    (invoice, stated)
}

fn item(line: Node, reader: &Reader) -> Option<EItem> {
    // A line that only groups others or remarks on them is not billed.
    let role = text(line, "AssociatedDocumentLineDocument/LineStatusReasonCode");
    if matches!(role.as_deref(), Some("GROUP" | "INFORMATION")) {
        return None;
    }
    let price =
        within(line, "SpecifiedLineTradeAgreement|SpecifiedSupplyChainTradeAgreement/NetPriceProductTradePrice");
    let settlement = within(line, "SpecifiedLineTradeSettlement|SpecifiedSupplyChainTradeSettlement");
    let sum = "SpecifiedTradeSettlementLineMonetarySummation|SpecifiedTradeSettlementMonetarySummation/LineTotalAmount";
    Some(EItem {
        description: text(line, "SpecifiedTradeProduct/Name|Description"),
        quantity: reader.amount(line, "SpecifiedLineTradeDelivery|SpecifiedSupplyChainTradeDelivery/BilledQuantity"),
        unit_price: reader.unit_price(price, "ChargeAmount", "BasisQuantity"),
        amount: reader.amount(settlement, sum)?,
    })
}

/// The first element at `path`, or else `node`.
fn within<'a, 'x>(node: Node<'a, 'x>, path: &str) -> Node<'a, 'x> {
    all(node, path).first().copied().unwrap_or(node)
}
