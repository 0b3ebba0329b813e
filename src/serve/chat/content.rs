//! The parts of a message, in the forms of both APIs. Files and images go through the document readers.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use crate::document::{Document, Reader};

/// Each may take OCR, before the request has a place at the model.
const MAX_FILES: usize = 16;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Reads the messages of one request.
pub(super) struct Content<'a> {
    reader: &'a Reader,
    /// Those of the messages so far.
    pub files: Vec<Document>,
}

impl<'a> Content<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self { reader, files: Vec::new() }
    }

    pub fn text(&mut self, content: &Value) -> Result<String, String> {
        match content {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Array(parts) => {
                Ok(parts.iter().map(|part| self.part(part)).collect::<Result<Vec<_>, _>>()?.join("\n"))
            }
            _ => Err("`content` is a string or a list of parts".into()),
        }
    }

    fn part(&mut self, part: &Value) -> Result<String, String> {
        if let Some(text) = part["text"].as_str().or(part["refusal"].as_str()) {
            return Ok(text.to_owned());
        }
        let file = if part["type"] == "file" { &part["file"] } else { part };
        let data = match part["type"].as_str() {
            Some("file" | "input_file") => file["file_data"].as_str().or(file["file_url"].as_str()),
            Some("image_url" | "input_image") => part["image_url"].as_str().or(part["image_url"]["url"].as_str()),
            _ => return Err("a part is text, a file or an image".into()),
        };
        let data = data.ok_or("`file_id` needs stored files, and this server keeps none; send the file inline")?;
        if self.files.len() == MAX_FILES {
            return Err(format!("a request takes at most {MAX_FILES} files"));
        }
        let name = file["filename"].as_str().unwrap_or("file");
        let document = self.reader.read_bytes(name, &decode(data)?).map_err(|error| error.to_string())?;
        self.files.push(document.clone());
        Ok(if self.files.len() == 1 { document.text } else { format!("\nNext file: {name}\n{}", document.text) })
    }
}

/// A `data:` URL, or bare base64.
fn decode(data: &str) -> Result<Vec<u8>, String> {
    let encoded =
        data.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).map_or(data, |(_, encoded)| encoded);
    if encoded.contains(':') {
        return Err("no URL is fetched; send the file inline, as a base64 `data:` URL".into());
    }
    let compact: Vec<u8> = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64.decode(compact).map_err(|error| format!("the file is not base64: {error}"))
}
