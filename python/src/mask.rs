//! The token mask. A step takes microseconds, so only setting up lets go of the GIL.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use rightshape::mask::{self, KeyOrder, Mode, Whitespace};

use crate::errors::{MaskError, raise};

#[pyclass(frozen, module = "rightshape._native")]
pub struct Vocabulary(mask::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(python: Python<'_>, tokens: Vec<Option<Vec<u8>>>, end_of_text: Vec<u32>) -> PyResult<Self> {
        python.detach(|| mask::Vocabulary::new(tokens, &end_of_text)).map(Self).map_err(raise::<MaskError>)
    }

    #[staticmethod]
    fn from_tokenizer_json(python: Python<'_>, json: &str, end_of_text: Vec<u32>) -> PyResult<Self> {
        python
            .detach(|| mask::Vocabulary::from_tokenizer_json(json, &end_of_text))
            .map(Self)
            .map_err(raise::<MaskError>)
    }

    fn __len__(&self) -> usize {
        self.0.size()
    }

    fn token(&self, id: u32) -> Option<&[u8]> {
        self.0.token(id)
    }
}

#[pyclass(frozen, module = "rightshape._native")]
pub struct Grammar(mask::Grammar);

#[pymethods]
impl Grammar {
    #[new]
    fn new(python: Python<'_>, schema: &str, strict: bool, any_order: bool) -> PyResult<Self> {
        let schema = serde_json::from_str(schema).map_err(raise::<MaskError>)?;
        let mode = if strict { Mode::Strict } else { Mode::Relaxed };
        let grammar = python.detach(|| mask::Grammar::compile(&schema, mode)).map_err(raise::<MaskError>)?;
        Ok(Self(if any_order { grammar.with_key_order(KeyOrder::Any) } else { grammar }))
    }

    fn unenforced(&self) -> Vec<String> {
        self.0.unenforced().iter().map(ToString::to_string).collect()
    }

    fn matcher(&self, vocabulary: &Vocabulary, whitespace: &str, max_tokens: Option<usize>) -> PyResult<Matcher> {
        let whitespace = match whitespace {
            "flexible" => Whitespace::Flexible,
            "spaced" => Whitespace::Spaced,
            "compact" => Whitespace::Compact,
            _ => return Err(raise::<MaskError>("`whitespace` is flexible, spaced or compact")),
        };
        let matcher = self.0.matcher(&vocabulary.0).with_whitespace(whitespace);
        max_tokens.into_iter().try_fold(matcher, mask::Matcher::with_budget).map(Matcher).map_err(raise::<MaskError>)
    }
}

#[pyclass(module = "rightshape._native")]
pub struct Matcher(mask::Matcher);

#[pymethods]
impl Matcher {
    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    #[pyo3(signature = (bitmask, row = 0))]
    fn fill_bitmask(&mut self, python: Python<'_>, bitmask: &Bound<'_, PyAny>, row: usize) -> PyResult<()> {
        let unfit = || {
            raise::<MaskError>("the bitmask is a writable int32 array with this row, and in it a bit for each token")
        };
        let row = bitmask.get_item(row).map_err(|_| unfit())?;
        let (buffer, mask) = (PyBuffer::<i32>::get(&row).map_err(|_| unfit())?, self.0.mask());
        if buffer.dimensions() != 1 || buffer.item_count() < mask.words().len() {
            return Err(unfit());
        }
        let mut words: Vec<_> = mask.words().iter().map(|word| word.cast_signed()).collect();
        words.resize(buffer.item_count(), 0);
        buffer.copy_from_slice(python, &words).map_err(|_| unfit())
    }

    fn advance(&mut self, token: u32) -> bool {
        self.0.advance(token).is_ok()
    }

    fn roll_back(&mut self, tokens: usize) -> PyResult<()> {
        self.0.roll_back(tokens).map_err(raise::<MaskError>)
    }

    #[getter]
    fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    #[getter]
    fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    #[getter]
    fn was_forced_to_close(&self) -> bool {
        self.0.was_forced_to_close()
    }
}
