//! The library's errors as the exceptions of `rightshape.errors`.

use std::fmt::Display;

use pyo3::prelude::*;
use pyo3::{PyTypeInfo, import_exception};
use rightshape::ErrorKind;
use rightshape::cascade::NotReady;
use rightshape::run::BatchError;

import_exception!(rightshape.errors, GateError);
import_exception!(rightshape.errors, InputError);
import_exception!(rightshape.errors, MaskError);
import_exception!(rightshape.errors, ModelError);
import_exception!(rightshape.errors, RunError);
import_exception!(rightshape.errors, TaskError);

pub fn raise<T: PyTypeInfo>(error: impl Display) -> PyErr {
    PyErr::new::<T, _>(error.to_string())
}

pub fn raise_of<T: PyTypeInfo>(kind: ErrorKind, error: impl Display) -> PyErr {
    PyErr::new::<T, _>((error.to_string(), format!("{kind:?}")))
}

pub fn of_batch(error: BatchError) -> PyErr {
    match error {
        BatchError::NotReady(NotReady::Gate(error)) => raise::<GateError>(error),
        BatchError::NotReady(error) => raise::<ModelError>(error),
        error => raise::<RunError>(error),
    }
}
