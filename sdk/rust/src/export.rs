/// Exports several roles from one plugin. They share one type of settings.
///
/// The roles are `environment`, `tasks`, `parser`, `reward` and `observer`, as in
/// `export!(environment: Game, tasks: Game, reward: Win)`. The plugin's name, version and
/// description are those of its `Cargo.toml`.
#[macro_export]
macro_rules! export {
    ($first_role:ident: $first:ty $(, $role:ident: $type:ty)* $(,)?) => {
        $crate::export!(@all $crate::__role!(type $first_role $first), $first_role: $first $(, $role: $type)*);
    };
    (@all $first:ty, $($role:ident: $type:ty),*) => {
        const _: () = {
            use $crate::glue::Role as _;

            $($crate::glue::share_settings::<$first, $crate::__role!(type $role $type)>();)*
            $(
                #[cfg(target_family = "wasm")]
                const _: () = {
                    type Served = $crate::__role!(type $role $type);
                    $crate::__role!(export $role Served);
                };
            )*

            struct RoundpenManifest;

            impl $crate::bindings::manifest_role::Guest for RoundpenManifest {
                fn describe() -> String {
                    $crate::glue::describe::<$first>(
                        env!("CARGO_PKG_NAME"),
                        env!("CARGO_PKG_VERSION"),
                        env!("CARGO_PKG_DESCRIPTION"),
                        &[$(<$crate::__role!(type $role $type)>::manifest_keys()),*],
                        &[$(<$crate::__role!(type $role $type)>::GRANTS),*],
                    )
                }

                fn validate(role: String, settings: String, task: Option<String>) -> $crate::glue::WitResult<()> {
                    let _capture = $crate::glue::LogCapture::start();
                    $(if role == <$crate::__role!(type $role $type)>::NAME {
                        <$crate::__role!(type $role $type)>::validate(&settings, task.as_deref())?;
                    })*
                    Ok(())
                }
            }

            // Keeps the plugin's code in use in a native build, which exports nothing.
            let _ = <RoundpenManifest as $crate::bindings::manifest_role::Guest>::describe;

            #[cfg(target_family = "wasm")]
            $crate::bindings::manifest::export_manifest_bindings!(RoundpenManifest);
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __role {
    (type environment $type:ty) => { $crate::glue::AsEnvironment<$type> };
    (type tasks $type:ty) => { $crate::glue::AsTasks<$type> };
    (type parser $type:ty) => { $crate::glue::AsParser<$type> };
    (type reward $type:ty) => { $crate::glue::AsReward<$type> };
    (type observer $type:ty) => { $crate::glue::AsObserver<$type> };
    (export observer $served:ident) => { $crate::bindings::observer::export_observer_bindings!($served); };
    (export environment $served:ident) => { $crate::bindings::environment::export_environment_bindings!($served); };
    (export tasks $served:ident) => { $crate::bindings::tasks::export_tasks_bindings!($served); };
    (export parser $served:ident) => { $crate::bindings::parser::export_parser_bindings!($served); };
    (export reward $served:ident) => { $crate::bindings::reward::export_reward_bindings!($served); };
}

/// Makes a type that implements [`Environment`](crate::Environment) the plugin's only role.
#[macro_export]
macro_rules! export_environment {
    ($type:ty) => {
        $crate::export!(environment: $type);
    };
}

/// Makes a type that implements [`Tasks`](crate::Tasks) the plugin's only role.
#[macro_export]
macro_rules! export_tasks {
    ($type:ty) => {
        $crate::export!(tasks: $type);
    };
}

/// Makes a type that implements [`Parser`](crate::Parser) the plugin's only role.
#[macro_export]
macro_rules! export_parser {
    ($type:ty) => {
        $crate::export!(parser: $type);
    };
}

/// Makes a type that implements [`Reward`](crate::Reward) the plugin's only role.
#[macro_export]
macro_rules! export_reward {
    ($type:ty) => {
        $crate::export!(reward: $type);
    };
}

/// Makes a type that implements [`Observer`](crate::Observer) the plugin's only role.
#[macro_export]
macro_rules! export_observer {
    ($type:ty) => {
        $crate::export!(observer: $type);
    };
}
