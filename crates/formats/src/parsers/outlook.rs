//! Outlook's `.msg`, read as any other e-mail.

use msg_parser::{Outlook, Person};

use super::mail::{Attached, Letter, MAX_DEPTH};
use super::{Job, Parsed, check_nesting, format, html};
use crate::Unreadable;

pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let damaged =
        |error| Unreadable::damaged(format!("the file is damaged, or is no Outlook message ({error}); get a new copy"));
    read(&Outlook::from_slice(bytes).map_err(damaged)?, job)
}

fn read(message: &Outlook, job: &mut Job) -> Result<Parsed, Unreadable> {
    job.depth += 1;
    check_nesting(job.depth, MAX_DEPTH)?;
    if message.message_class.eq_ignore_ascii_case("IPM.Note.SMIME") {
        return Err(Unreadable::encrypted(
            "the e-mail is encrypted or wrapped in S/MIME; save a decrypted copy, or its attachments",
        ));
    }
    let date = [&message.headers.date, &message.client_submit_time].into_iter().find(|date| !date.is_empty());
    let headers = [
        ("From", people(std::slice::from_ref(&message.sender))),
        ("To", people(&message.to)),
        ("Cc", people(&message.cc)),
        ("Date", date.cloned().unwrap_or_default()),
        ("Subject", message.subject.clone()),
    ];
    let headers =
        headers.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {}", clean(value)));
    let body = match Some(message.html.clone()).filter(|html| html.contains('<')).or_else(|| message.html_from_rtf()) {
        Some(html) => html::parse(&html, job.limits())?,
        None => format::plain_text(clean(&message.body).as_bytes(), job.options)?,
    };
    let mut letter = Letter::new(headers.collect::<Vec<_>>().join("\n"), vec![body], job)?;
    for attachment in &message.attachments {
        let names = [&attachment.long_file_name, &attachment.file_name, &attachment.display_name];
        let name = names.into_iter().map(|name| clean(name)).find(|name| !name.is_empty()).unwrap_or("unnamed");
        let attached = match attachment.as_message() {
            Some(inner) => inner.map_err(Unreadable::damaged).and_then(|inner| read(&inner, job)).map(Attached::Read),
            None => {
                let is_in_body = !attachment.content_id.is_empty();
                Attached::file(name, &attachment.payload_bytes, &attachment.mime_tag, is_in_body, job)
            }
        };
        letter.attach(name, attached, job)?;
    }
    job.depth -= 1;
    Ok(letter.finish())
}

/// Strings may end in a null.
fn clean(text: &str) -> &str {
    text.trim_matches(|character: char| character == '\0' || character.is_whitespace())
}

fn people(people: &[Person]) -> String {
    let person = |person: &Person| match (clean(&person.name), clean(&person.email)) {
        (name, "") | ("", name) => name.to_owned(),
        (name, address) => format!("{name} <{address}>"),
    };
    people.iter().map(person).collect::<Vec<_>>().join(", ")
}
