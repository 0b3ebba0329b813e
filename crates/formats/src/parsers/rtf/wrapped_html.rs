//! The HTML body that Outlook keeps inside RTF, after [MS-OXRTFEX].

use super::super::Limits;
use super::events::{self, Event};
use crate::Unreadable;

#[derive(Clone, Copy, Default)]
struct Group {
    /// What follows is only for readers of RTF.
    is_rtf_only: bool,
    is_tag: bool,
    is_skipped: bool,
    is_optional: bool,
}

/// `None` if the RTF was not made from HTML.
pub(crate) fn wrapped_html(rtf: &[u8], limits: &Limits) -> Result<Option<String>, Unreadable> {
    const MARK: &[u8] = b"\\fromhtml1";
    // It stands among the first ten words.
    if !rtf[..rtf.len().min(256)].windows(MARK.len()).any(|window| window == MARK) {
        return Ok(None);
    }
    let (mut html, mut group, mut outer) = (String::new(), Group::default(), Vec::new());
    events::read(rtf, limits, |event| {
        let is_html = !group.is_skipped && (group.is_tag || !group.is_rtf_only);
        match event {
            Event::Open => outer.push(group),
            Event::Close => group = outer.pop().unwrap_or_default(),
            Event::Word("*", _) => group.is_optional = true,
            Event::Word("htmltag", _) => (group.is_tag, group.is_optional) = (true, false),
            Event::Word(name, _)
                if group.is_optional || ["fonttbl", "colortbl", "stylesheet", "pict", "pntext"].contains(&name) =>
            {
                group.is_skipped = true;
            }
            Event::Word("htmlrtf", number) => group.is_rtf_only = number != Some(0),
            Event::Word("par" | "line", _) if is_html => html.push('\n'),
            Event::Word("tab", _) if is_html => html.push('\t'),
            Event::Text(text, _) if is_html => html.push_str(text),
            _ => {}
        }
    })?;
    Ok(Some(html))
}
