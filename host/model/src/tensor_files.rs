//! Files of tensors: reading them by name, with their shapes checked, and writing them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};

pub(crate) struct TensorFiles {
    model: String,
    pub files: Vec<MmapedSafetensors>,
}

impl TensorFiles {
    pub fn open(model: &str, paths: &[PathBuf]) -> Result<Self> {
        let open = |path: &PathBuf| {
            // SAFETY: the files are only mapped while the model is read, and nothing here writes to them.
            let file = unsafe { MmapedSafetensors::new(path) };
            file.map_err(|error| {
                anyhow!(
                    "{} is damaged ({}); delete it, and download it again",
                    path.display(),
                    first_line(&error)
                )
            })
        };
        Ok(Self { model: model.into(), files: paths.iter().map(open).collect::<Result<_>>()? })
    }

    /// A tensor on the CPU, in the type that it is stored in.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        self.optional(name, shape)?.with_context(|| {
            format!(
                "the weights of {} lack `{name}`; check that they belong to its config.json",
                self.model
            )
        })
    }

    /// The first of `stems` that has a tensor `{stem}.{rest}`, or else `stems[0]`.
    pub fn stem<'a>(&self, stems: &[&'a str], rest: &str) -> &'a str {
        stems.iter().copied().find(|stem| self.has(&format!("{stem}.{rest}"))).unwrap_or(stems[0])
    }

    pub fn has(&self, name: &str) -> bool {
        self.file_of(name).is_some()
    }

    /// Whether both tensors are stored, with other values.
    pub fn differ(&self, one: &str, other: &str) -> Result<bool> {
        let (Some(one_file), Some(other_file)) = (self.file_of(one), self.file_of(other)) else {
            return Ok(false);
        };
        let views = (one_file.get(one)?, other_file.get(other)?);
        if views.0.dtype() == views.1.dtype() {
            return Ok(views.0.data() != views.1.data());
        }
        let values = |file: &MmapedSafetensors, name| {
            file.load(name, &Device::Cpu)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>()
        };
        Ok(values(one_file, one)? != values(other_file, other)?)
    }

    fn file_of(&self, name: &str) -> Option<&MmapedSafetensors> {
        self.files.iter().find(|file| file.get(name).is_ok())
    }

    pub fn optional(&self, name: &str, shape: &[usize]) -> Result<Option<Tensor>> {
        let Some(file) = self.file_of(name) else {
            return Ok(None);
        };
        let tensor = file.load(name, &Device::Cpu)?;
        let model = &self.model;
        ensure!(
            tensor.dims() == shape,
            "`{name}` of {model} has the shape {:?}, but its config.json implies {shape:?}",
            tensor.dims()
        );
        ensure!(
            matches!(tensor.dtype(), DType::F32 | DType::BF16 | DType::F16),
            "`{name}` of {model} is stored as {:?}; use weights in bf16, f16 or f32",
            tensor.dtype()
        );
        Ok(Some(tensor))
    }
}

pub(crate) fn write(tensors: Vec<(String, Tensor)>, path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        // The library writes a private file, which a server under another user could not read.
        let usual = fs::File::create(path)?.metadata()?.permissions();
        let about = [("format".into(), "pt".into())].into();
        match safetensors::serialize_to_file(tensors, Some(about), path) {
            Err(safetensors::SafeTensorError::IoError(error)) => Err(error)?,
            other => other?,
        }
        Ok(fs::set_permissions(path, usual)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Candle appends a backtrace to its messages when RUST_BACKTRACE is set.
pub(crate) fn first_line(error: &impl std::fmt::Display) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
