//! Compiles kernels at run time. The result is a cubin, since an older driver may refuse newer PTX.

use std::ffi::{CStr, CString};

use anyhow::{Result, anyhow};
use candle_core::cuda::cudarc::nvrtc::{result, sys};

use crate::Program;
use crate::program::cached;

pub(super) fn cached_cubin(program: &Program, capability: u32) -> Result<Vec<u8>> {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: it writes two numbers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result()?;
    let target = format!("NVRTC {major}.{minor} sm_{capability}");
    cached(&program.text(&[]), &target, || Ok(compile(program, capability)?.0))
}

/// The cubin for a compute capability such as 90, and the log, which has each kernel's registers
/// and spills. It needs no card.
pub(crate) fn compile(program: &Program, capability: u32) -> Result<(Vec<u8>, String)> {
    let options =
        [&format!("--gpu-architecture=sm_{capability}"), "--std=c++17", "--ptxas-options=-v"];
    let text = CString::new(program.text(&[]))?;
    let unit = result::create_program(&text, Some(c"kernels.cu"))?;
    // SAFETY: the program and its text live until it is destroyed, and the cubin gets the room
    // that NVRTC asks for.
    unsafe {
        let compile = || {
            let compiled = result::compile_program(unit, &options);
            let log = CStr::from_ptr(result::get_program_log(unit)?.as_ptr())
                .to_string_lossy()
                .into_owned();
            compiled
                .map_err(|error| anyhow!("NVRTC does not compile the kernels ({error}):\n{log}"))?;
            let mut size = 0;
            sys::nvrtcGetCUBINSize(unit, &mut size).result()?;
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(unit, cubin.as_mut_ptr().cast()).result()?;
            Ok((cubin, log))
        };
        let compiled = compile();
        result::destroy_program(unit)?;
        compiled
    }
}
