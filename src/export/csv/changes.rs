//! Brings a CSV up to date by copying it, with new rows for the few documents that have changed.

use std::collections::HashMap;
use std::io::{self, Read, Write};

use super::{BYTE_ORDER_MARK, CsvFormat, as_text, for_each_row, owned, write_rows};
use crate::cascade::Record;
use crate::export::columns::{Columns, is_filled};
use crate::store::Store;

/// Their records are all in memory. Past this many, the CSV is written anew.
const MOST: usize = 10_000;

pub(in crate::export) struct Changes<'a> {
    /// In the order in which their documents came.
    records: Vec<Record>,
    columns: &'a Columns,
    format: &'a CsvFormat,
}

impl<'a> Changes<'a> {
    /// `None` unless they fit a file with these columns.
    pub fn since(store: &Store, record: i64, columns: &'a Columns, format: &'a CsvFormat) -> io::Result<Option<Self>> {
        let numbers = store.read(|db| db.changed_since(record, MOST as i64 + 1))?;
        if numbers.len() > MOST {
            return Ok(None);
        }
        let records: Vec<_> = crate::export::records(store, &numbers).collect::<Result<_, _>>()?;
        let mut fit = true;
        for record in &records {
            // With its apostrophe, the id `=a` looks like the id `'=a`.
            fit &= as_text(&record.id) == record.id && !record.id.starts_with('\'');
            for_each_row(record, format, &mut |cells| {
                fit &=
                    cells.iter().all(|(keys, cell)| !is_filled(cell) || columns.positions.contains_key(&owned(keys)));
                Ok(())
            })?;
        }
        Ok(fit.then_some(Self { records, columns, format }))
    }

    pub fn apply(&self, mut earlier: impl Read, mut out: impl Write) -> io::Result<()> {
        if self.format.byte_order_mark {
            io::copy(&mut earlier.by_ref().take(BYTE_ORDER_MARK.len() as u64), &mut out)?;
        }
        let mut reader = csv::ReaderBuilder::new().delimiter(self.format.separator).from_reader(earlier);
        let mut writer = csv::WriterBuilder::new().delimiter(self.format.separator).from_writer(out);
        writer.write_byte_record(reader.byte_headers()?)?;
        let by_id: HashMap<_, _> = self.records.iter().map(|record| record.id.as_bytes()).zip(0..).collect();
        let mut is_due: Vec<_> = self.records.iter().map(|record| !record.withdrawn).collect();
        let mut write_once = |writer: &mut csv::Writer<_>, index: usize| match std::mem::take(&mut is_due[index]) {
            true => write_rows(writer, &self.records[index], self.columns, self.format),
            false => Ok(()),
        };
        let mut row = csv::ByteRecord::new();
        while reader.read_byte_record(&mut row)? {
            match by_id.get(&row[0]) {
                Some(&index) => write_once(&mut writer, index)?,
                None => writer.write_byte_record(&row)?,
            }
        }
        (0..self.records.len()).try_for_each(|index| write_once(&mut writer, index))?;
        writer.flush()
    }
}
