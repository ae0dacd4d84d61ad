//! Keeps wasmtime first in line for the signals that a guest's trap raises.
//!
//! `faulthandler`, `ray.init` and PyTorch's data loaders install handlers that end the process and
//! pass nothing on. Any program that crashes in the sandbox would then take the trainer with it.

use std::sync::OnceLock;

const SIGNALS: [i32; 4] = [libc::SIGSEGV, libc::SIGILL, libc::SIGFPE, libc::SIGBUS];

/// Reinstalls wasmtime's handlers. They pass other faults to the handlers from before the first call.
pub fn restore_handlers() {
    static OURS: OnceLock<Vec<(i32, libc::sigaction)>> = OnceLock::new();
    for (signal, action) in OURS.get_or_init(install) {
        // SAFETY: wasmtime has installed this action, and never unloads it.
        unsafe { libc::sigaction(*signal, action, std::ptr::null_mut()) };
    }
}

/// The first engine installs them, for those signals that this platform needs.
fn install() -> Vec<(i32, libc::sigaction)> {
    let before = SIGNALS.map(|signal| action_of(signal).sa_sigaction);
    drop(wasmtime::Engine::default());
    let after = SIGNALS.map(|signal| (signal, action_of(signal))).into_iter().zip(before);
    after.filter(|((_, now), before)| now.sa_sigaction != *before).map(|(ours, _)| ours).collect()
}

fn action_of(signal: i32) -> libc::sigaction {
    // SAFETY: all zeros are a valid action, and without a new action the call changes nothing.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}
