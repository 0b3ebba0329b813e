//! The sets of documents that a batch or an export goes through.

use std::io;

use serde_json::Value;

use super::Db;

impl Db<'_> {
    /// The name and hash of each task that a current record names, by name and then from the latest to the first.
    pub fn tasks_in_use(self) -> io::Result<Vec<(String, String)>> {
        let sql = "SELECT task, task_hash FROM counts LEFT JOIN tasks ON hash = task_hash \
                   WHERE documents > 0 AND state < 5 GROUP BY task, task_hash ORDER BY task, max(tasks.rowid) DESC";
        self.all(sql, (), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Each document's current record, in the order in which the documents came. Records never change, so they can be
    /// read later while the run goes on.
    pub fn current_records(self) -> io::Result<Vec<i64>> {
        self.all("SELECT record FROM documents WHERE +state < 5 ORDER BY number", (), |row| row.get(0))
    }

    /// The current records of up to `limit` documents that have got one since the record `after`.
    #[cfg(feature = "cli")]
    pub fn changed_since(self, after: i64, limit: i64) -> io::Result<Vec<i64>> {
        let sql = "SELECT record FROM documents WHERE number IN (SELECT document FROM records WHERE line_end > ?) \
                   ORDER BY number LIMIT ?";
        self.all(sql, [after, limit], |row| row.get(0))
    }

    /// Up to `limit` answers past the document `after`, each with its document's number.
    pub fn answers_after(self, after: i64, only_accepted: bool, limit: i64) -> io::Result<Vec<(i64, Value)>> {
        let sql = "SELECT number, answer FROM documents WHERE number > ? AND answer IS NOT NULL \
                   AND +state BETWEEN ? AND 3 ORDER BY number LIMIT ?";
        let rows = self.all(sql, (after, only_accepted, limit), |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        rows.into_iter().map(|(number, answer)| Ok((number, serde_json::from_str(&answer)?))).collect()
    }

    /// The documents that an outage or a cap stopped.
    pub fn stopped(self) -> io::Result<Vec<i64>> {
        self.all("SELECT number FROM documents WHERE is_stopped ORDER BY number", (), |row| row.get(0))
    }

    /// The documents of a task that wait for a person, and are no repeats.
    pub fn waiting(self, task: &str) -> io::Result<Vec<i64>> {
        let sql = "SELECT number FROM documents WHERE state = 0 AND task = ? AND NOT is_repeat";
        self.all(sql, [task], |row| row.get(0))
    }

    /// The documents that a person accepted under another version of a task.
    pub fn accepted_under_another(self, task: &str, hash: &str) -> io::Result<Vec<i64>> {
        let sql = "SELECT number FROM documents WHERE state IN (2, 3) AND task = ? AND task_hash <> ?";
        self.all(sql, (task, hash), |row| row.get(0))
    }

    /// The id and the record of the latest documents of a task that a person accepted, and whose text is kept.
    /// Corrections come first, since they teach most.
    pub fn reviewed(self, task: &str, limit: i64) -> io::Result<Vec<(String, i64)>> {
        let sql = "SELECT id, record FROM documents JOIN texts ON document = number \
                   WHERE state IN (2, 3) AND task = ? ORDER BY state, revision DESC LIMIT ?";
        self.all(sql, (task, limit), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The first tier of the latest record that names one.
    #[cfg(feature = "cli")]
    pub fn latest_model(self) -> io::Result<Option<String>> {
        let sql = "SELECT line ->> '$.setup.model' AS model FROM records WHERE model IS NOT NULL \
                   ORDER BY line_end DESC LIMIT 1";
        self.one(sql, (), |row| row.get(0))
    }
}
