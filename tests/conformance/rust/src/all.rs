//! Every program of `bin/` in one, since each link takes seconds. The argument names the one to run.

macro_rules! programs {
    ($($name:ident)*) => {
        mod bin {
            $(pub mod $name;)*
        }

        fn main() -> std::process::ExitCode {
            match std::env::args().nth(1).as_deref() {
                $(Some(stringify!($name)) => bin::$name::main(),)*
                other => panic!("{other:?} is not listed in {}", file!()),
            }
        }
    };
}

programs! {
    array_by_value boxed_closures btree_map complex_impedance enum_payloads expression_tree format_assert glam_arm
    hash_map iterator_chains mixed_struct nalgebra_dynamic nalgebra_static ndarray_layer nested_vec ode_dopri5
    ode_rk4 option_result rc_refcell running_median seeded_rand single_precision trait_objects vec_growth
}
