//! What this machine has.

/// Its bytes of memory, or those of its container if that has fewer. Only known on Linux.
pub fn memory() -> Option<usize> {
    let number = |path, after: &str| {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_once(after)?.1.split_whitespace().next()?.parse::<usize>().ok()
    };
    let whole = number("/proc/meminfo", "MemTotal:")? << 10;
    Some(number("/sys/fs/cgroup/memory.max", "").map_or(whole, |limit| limit.min(whole)))
}
