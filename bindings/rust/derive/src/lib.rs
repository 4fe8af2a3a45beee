//! `#[derive(Differentiable)]`, which `adjoin-grad` re-exports.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, parse_macro_input, parse_quote};

/// Makes a struct an input whose gradient is a struct of the same type. Every field must be `Differentiable`.
///
/// On an enum without fields, makes it usable as such a field. It carries no derivative.
#[proc_macro_derive(Differentiable)]
pub fn derive_differentiable(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// The bodies of the trait's methods.
struct Bodies {
    duplicate: TokenStream,
    has_shape_of: TokenStream,
    for_each_float: TokenStream,
    update_floats: TokenStream,
}

fn expand(DeriveInput { ident: name, mut generics, data, .. }: DeriveInput) -> Result<TokenStream, Error> {
    let Bodies { duplicate, has_shape_of, for_each_float, update_floats } = match &data {
        Data::Struct(data) => {
            // Only where needed, since a bound on a field of a recursive type would be circular.
            if generics.type_params().next().is_some() {
                for field in data.fields.iter().map(|field| &field.ty) {
                    let bound = parse_quote!(#field: ::adjoin_grad::Differentiable<Gradient = #field>);
                    generics.make_where_clause().predicates.push(bound);
                }
            }
            of_struct(&data.fields)
        }
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => of_tag(data),
        _ => return Err(Error::new(name.span(), "`Differentiable` needs a struct, or an enum without fields")),
    };
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        // SAFETY: each method covers every field, and the fields keep the trait's promises.
        #[automatically_derived]
        unsafe impl #parameters ::adjoin_grad::Differentiable for #name #arguments #bounds {
            type Gradient = Self;

            fn duplicate(&self) -> Self {
                #duplicate
            }

            fn has_shape_of(&self, other: &Self) -> bool {
                #has_shape_of
            }

            fn for_each_float(&self, visit: &mut impl ::core::ops::FnMut(f64)) {
                #for_each_float
            }

            fn update_floats(&mut self, update: &mut impl ::core::ops::FnMut(f64) -> f64) {
                #update_floats
            }
        }
    })
}

fn of_struct(fields: &Fields) -> Bodies {
    let names: Vec<_> = fields.members().collect();
    // The span makes the error for an unsuitable field point at that field.
    let traits = fields.iter().map(|field| &field.ty);
    let traits: Vec<_> = traits.map(|ty| quote_spanned!(ty.span()=> <#ty as ::adjoin_grad::Differentiable>)).collect();
    Bodies {
        duplicate: quote!(Self { #(#names: #traits::duplicate(&self.#names)),* }),
        has_shape_of: quote!(true #(&& #traits::has_shape_of(&self.#names, &other.#names))*),
        for_each_float: quote!(#(#traits::for_each_float(&self.#names, visit);)*),
        update_floats: quote!(#(#traits::update_floats(&mut self.#names, update);)*),
    }
}

fn of_tag(data: &DataEnum) -> Bodies {
    let variants = data.variants.iter().map(|variant| &variant.ident);
    Bodies {
        duplicate: quote!(match *self { #(Self::#variants {} => Self::#variants {},)* }),
        has_shape_of: quote!(true),
        for_each_float: quote!(),
        update_floats: quote!(),
    }
}
