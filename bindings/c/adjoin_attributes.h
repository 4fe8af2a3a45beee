/* The attributes that the plugin teaches clang 22, as macros for where it cannot. */
#define adjoin_inactive annotate("adjoin_inactive")
#define adjoin_function_like(name) annotate("adjoin_function_like=" name)
#define enzyme_inactive adjoin_inactive
#define enzyme_inactive_noblock adjoin_inactive
#define enzyme_function_like adjoin_function_like
#define enzyme_nofree annotate("adjoin_nofree")
