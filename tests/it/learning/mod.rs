//! Examples, gates, and the commands that measure.

mod bookings;
#[cfg(feature = "cli")]
mod commands;
mod examples;
mod gate;
#[cfg(feature = "cli")]
mod labels;
#[cfg(feature = "cli")]
mod tune;

use std::path::PathBuf;

/// A scratch folder that holds the task `bookings`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path("bookings")).unwrap();
        folder.write("bookings/schema.json", bookings::schema());
        folder.write("bookings/task.toml", "format = 1\nname = \"bookings\"\nversion = \"1\"\nlocale = \"en-GB\"\n");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        std::fs::write(self.path(name), content.to_string()).unwrap();
        self.path(name)
    }
}
