//! What the servers share: who may call, and how connections begin and end.
