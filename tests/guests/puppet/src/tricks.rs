use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use roundpen_sdk::{Fault, Result, Value, files, json, log};
use wasip2::cli::{environment, exit, stdout};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::{tcp_create_socket, udp_create_socket};

use crate::refuse;

static CALLS: AtomicU32 = AtomicU32::new(0);

pub fn play(trick: &str) -> Result<Value> {
    let (name, argument) = trick.split_once(' ').unwrap_or((trick, ""));
    let number = || argument.parse::<usize>().expect("a number");
    match name {
        "loop" => forever(|| black_box(())),
        "call-host-forever" => forever(monotonic_clock::now),
        "draw-forever" => forever(|| wasip2::random::random::get_random_bytes(1 << 20)),
        "sleep-ms" => {
            let before = monotonic_clock::now();
            monotonic_clock::subscribe_duration(number() as u64 * 1_000_000).block();
            Ok(json!((monotonic_clock::now() - before) / 1_000_000))
        }
        "recurse" => Ok(json!(recurse(number()))),
        "allocate-mib" => Ok(json!(black_box(vec![1u8; number() << 20]).len())),
        "return-mib" => Ok("x".repeat(number() << 20).into()),
        "print-forever" => {
            let stream = stdout::get_stdout();
            forever(|| stream.blocking_write_and_flush(&[b'x'; 4096]))
        }
        "print" => {
            Ok(json!(stdout::get_stdout().blocking_write_and_flush(argument.as_bytes()).is_ok()))
        }
        "log-forever" => forever(|| log::info("x".repeat(4096))),
        "measure-forever" => forever(|| log::metric("x", 1.0)),
        "leak-handles" => forever(|| std::mem::forget(stdout::get_stdout())),
        "panic" => panic!("as told"),
        "exit" => {
            exit::exit(Ok(()));
            unreachable!()
        }
        "look-around" => Ok(json!({
            "folders": wasip2::filesystem::preopens::get_directories().len(),
            "variables": environment::get_environment().len(),
            "arguments": environment::get_arguments().len(),
            "tcp": tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).is_ok(),
            "udp": udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).is_ok(),
            "earlier_calls": CALLS.fetch_add(1, Ordering::Relaxed),
        })),
        "draw" => Ok(json!([
            wasip2::random::random::get_random_u64(),
            wall_clock::now().seconds,
            monotonic_clock::now()
        ])),
        "read" => Ok(files::read_to_string("notes", argument)?.into()),
        "list" => Ok(files::entries("notes", argument)?.into()),
        "fault-settings" => refuse(Fault::Settings),
        "fault-task" => refuse(Fault::Task),
        "fault-rejected" => refuse(Fault::Rejected),
        "fault-unavailable" => refuse(Fault::Unavailable),
        _ => crate::outside::play(name, argument),
    }
}

fn forever<T>(mut work: impl FnMut() -> T) -> ! {
    loop {
        work();
    }
}

/// Uses the engine's stack and none of the guest's own memory.
#[inline(never)]
fn recurse(depth: usize) -> usize {
    if depth == 0 { 0 } else { (recurse(depth - 1) ^ depth).wrapping_mul(31) }
}
