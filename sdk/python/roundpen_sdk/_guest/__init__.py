"""The side of the SDK that only runs inside the sandbox, against generated bindings."""
