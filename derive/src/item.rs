//! The type that the derive is on, and what all of its generated code shares.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Container, Data, Field};
use syn::{Attribute, Generics, Ident, parse_quote};

use crate::types;

pub struct Item<'a> {
    pub container: &'a Container<'a>,
    /// The type's own generics, with the bounds that its view needs.
    pub generics: Generics,
}

impl<'a> Item<'a> {
    pub fn new(container: &'a Container<'a>) -> syn::Result<Self> {
        if let Data::Enum(variants) = &container.data {
            let mut attributes = variants.iter().flat_map(|variant| &variant.original.attrs);
            if let Some(misplaced) =
                attributes.find(|attribute| attribute.path().is_ident("streamable"))
            {
                return Err(syn::Error::new_spanned(
                    misplaced,
                    "#[streamable] goes on a field or on the type, not on a variant",
                ));
            }
        }
        let mut generics = container.generics.clone();
        let parameters: Vec<Ident> = generics
            .type_params()
            .map(|parameter| parameter.ident.clone())
            .collect();
        let mut bounds: Vec<syn::WherePredicate> = Vec::new();
        for field in container
            .data
            .all_fields()
            .filter(|field| !field.attrs.skip_deserializing())
        {
            let ty = field.ty;
            let used = parameters
                .iter()
                .filter(|parameter| types::mentions(ty, parameter));
            if is_atomic(&field.original.attrs)? {
                bounds.extend(
                    used.take(1)
                        .map(|_| parse_quote!(#ty: ::jsondrip::__private::Whole)),
                );
            } else if field.attrs.deserialize_with().is_none() {
                bounds
                    .extend(used.map(|parameter| parse_quote!(#parameter: ::jsondrip::Streamable)));
            }
        }
        generics.make_where_clause().predicates.extend(bounds);
        Ok(Self {
            container,
            generics,
        })
    }

    /// The type with its parameters, as in `Page<T>`.
    pub fn ty(&self) -> TokenStream {
        let (ident, (_, parameters, _)) = (&self.container.ident, self.generics.split_for_impl());
        quote!(#ident #parameters)
    }

    /// The name of the type's view, or of the view of one of its variants.
    pub fn view_name(&self, variant: Option<&Ident>) -> Ident {
        match variant {
            Some(variant) => format_ident!("{}{}View", self.container.ident, variant),
            None => format_ident!("{}View", self.container.ident),
        }
    }

    /// The generics of a view that borrows.
    pub fn view_generics(&self) -> Generics {
        let mut generics = self.generics.clone();
        generics.params.insert(0, parse_quote!('view));
        generics
    }

    /// The type whose `Streamable` reads `field`.
    pub fn reader(&self, field: &Field<'_>) -> syn::Result<syn::Type> {
        let ty = field.ty;
        Ok(match is_atomic(&field.original.attrs)? {
            true => parse_quote!(::jsondrip::__private::Leaf<#ty, false>),
            false => types::reader(ty, self),
        })
    }

    /// An `impl Streamable` with these items. `deserializes` says that they read the whole type.
    pub fn implement(&self, items: TokenStream, deserializes: bool) -> TokenStream {
        let mut generics = self.generics.clone();
        if deserializes {
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(Self: ::jsondrip::__private::Whole));
        }
        let (ty, (parameters, _, bounds)) = (self.ty(), generics.split_for_impl());
        quote! {
            #[automatically_derived]
            impl #parameters ::jsondrip::Streamable for #ty #bounds { #items }
        }
    }

    /// For a type that appears only when it is whole.
    pub fn whole(&self) -> TokenStream {
        let items = quote! {
            type View<'view> = Self;
            ::jsondrip::__root_is_field!();

            fn view(node: ::jsondrip::Node<'_>) -> ::core::option::Option<Self> {
                ::jsondrip::__private::whole(node)
            }
        };
        Self {
            container: self.container,
            generics: self.container.generics.clone(),
        }
        .implement(items, true)
    }
}

pub fn is_atomic(attributes: &[Attribute]) -> syn::Result<bool> {
    let mut is_atomic = false;
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("streamable"))
    {
        attribute.parse_nested_meta(|option| {
            is_atomic = option.path.is_ident("atomic");
            if is_atomic {
                Ok(())
            } else {
                Err(option.error("unknown option; the only one is `atomic`"))
            }
        })?;
    }
    Ok(is_atomic)
}
