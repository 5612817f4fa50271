//! Implements jaq's `ValT` trait for [`Value`]: indexing, slicing, iterating and updating, as jq
//! does them.
//!
//! An `update` callback may give any number of outputs, of which the first is used. If it gives
//! none, the item is removed. `opt` says whether the path has a `?`, which suppresses the error for
//! a wrong type.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range as Bounds;
use jaq_core::{Exn, ValT, ValX};

use super::{Container, JqError, JqResult, Map, Number, Value};
use crate::decode::jq::limits::{Limit, MAX_ELEMENTS};

const ITERABLE: &str = "iterable (array or object)";

impl ValT for Value {
    fn from_num(text: &str) -> JqResult {
        Ok(Self::Number(Number::from_json(text)))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> JqResult {
        let mut object = Map::default();
        for (name, value) in members {
            object.insert(name.try_str()?.into(), value);
        }
        Ok(Self::object(object))
    }

    fn key_values(self) -> BoxIter<'static, JqResult<(Self, Self)>> {
        match self {
            Self::Array(array) => Box::new(
                (0..array.items.len()).map(move |at| Ok((at.into(), array.items[at].clone()))),
            ),
            Self::Object(object) => {
                let members = Arc::unwrap_or_clone(object).items.into_iter();
                Box::new(members.map(|(name, value)| Ok((name.into(), value))))
            }
            _ => box_once(Err(JqError::typ(self, ITERABLE))),
        }
    }

    fn values(self) -> BoxIter<'static, JqResult> {
        match self {
            Self::Array(array) => {
                Box::new((0..array.items.len()).map(move |at| Ok(array.items[at].clone())))
            }
            Self::Object(object) => {
                Box::new((0..object.items.len()).map(move |at| Ok(object.items[at].clone())))
            }
            _ => box_once(Err(JqError::typ(self, ITERABLE))),
        }
    }

    fn index(self, index: &Self) -> JqResult {
        match (&self, index) {
            (Self::Object(object), _) if let Some(name) = index.as_str() => {
                Ok(object.items.get(name).cloned().into())
            }
            (Self::Array(array), Self::Number(number)) => {
                let at = position(number, array.items.len());
                Ok(at.and_then(|at| array.items.get(at)).cloned().into())
            }
            (Self::Array(array), Self::Array(part)) if part.items.is_empty() => {
                Ok(Self::array(Vec::new()))
            }
            (Self::Array(array), Self::Array(part)) => {
                // An array as an index gives each position at which it occurs in the other array.
                let windows = array.items.windows(part.items.len()).enumerate();
                let found = windows.filter(|(_, window)| *window == part.items);
                Ok(found.map(|(at, _)| at.into()).collect())
            }
            (Self::Null, Self::String(_) | Self::Time(_) | Self::Number(_)) => Ok(Self::Null),
            _ if let Some(bounds) = index.as_bounds() => self.range(bounds),
            _ => Err(JqError::index(self, index.clone())),
        }
    }

    fn range(self, bounds: Bounds<&Self>) -> JqResult {
        match &self {
            Self::Null => Ok(Self::Null),
            Self::Array(array) => {
                Ok(Self::array(array.items[slice(bounds, array.items.len())?].to_vec()))
            }
            _ if let Some(text) = self.as_str() => {
                let range = slice(bounds, text.chars().count())?;
                Ok(String::from_iter(text.chars().skip(range.start).take(range.len())).into())
            }
            _ => Err(JqError::typ(self, "array or string")),
        }
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match self {
            Self::Array(array) => {
                let elements = Arc::unwrap_or_clone(array).items.into_iter();
                elements.filter_map(|element| update(element).next()).collect()
            }
            Self::Object(object) => {
                let mut members = Map::default();
                for (name, value) in Arc::unwrap_or_clone(object).items {
                    if let Some(value) = update(value).next() {
                        members.insert(name, value?);
                    }
                }
                Ok(Self::object(members))
            }
            _ => opt.fail(self, |value| JqError::typ(value, ITERABLE).into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let first = |value| update(value).next().transpose();
        match (self, index) {
            (Self::Object(mut object), _) if index.as_str().is_some() => {
                update_member(Arc::make_mut(&mut object), index.try_str()?, first)?;
                Ok(Self::Object(object).bounded())
            }
            (Self::Array(mut array), Self::Number(number)) => {
                update_element(Arc::make_mut(&mut array), number, first)?;
                Ok(Self::Array(array).bounded())
            }
            (Self::Null, Self::String(_) | Self::Time(_)) => match first(Self::Null)? {
                Some(value) => Ok(Self::from_map([(index.clone(), value)])?),
                None => Ok(Self::Null),
            },
            (Self::Null, Self::Number(number)) => {
                let mut array = Container::default();
                update_element(&mut array, number, first)?;
                Ok(if array.items.is_empty() { Self::Null } else { Self::array(array.items) })
            }
            (value, _) => match index.as_bounds() {
                Some(bounds) => value.map_range(bounds, opt, update),
                None => opt.fail(value, |value| JqError::index(value, index.clone()).into()),
            },
        }
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        bounds: Bounds<&Self>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let mut elements = match self {
            Self::Null => return update(self).next().unwrap_or(Ok(Self::Null)),
            Self::Array(array) => Arc::unwrap_or_clone(array).items,
            _ => return opt.fail(self, |value| JqError::typ(value, "array").into()),
        };
        let range = slice(bounds, elements.len())?;
        let start = range.start;
        if let Some(new) = update(elements.drain(range).collect()).next() {
            elements.splice(start..start, new?.try_elements()?.iter().cloned());
        }
        Ok(Self::array(elements))
    }

    #[inline]
    fn as_bool(&self) -> bool {
        self.is_true()
    }

    fn into_string(self) -> Self {
        if self.as_str().is_some() { self } else { self.to_string().into() }
    }
}

impl Value {
    /// The bounds of a slice, if this value is `{"start":…,"end":…}`, which is how a path
    /// represents one.
    fn as_bounds(&self) -> Option<Bounds<&Self>> {
        let Self::Object(object) = self else { return None };
        Some(Some(object.items.get("start")?)..Some(object.items.get("end")?))
    }

    /// Removes what the paths lead to, as `delpaths` does. Every path refers to the original value,
    /// so removing one element does not shift the next.
    pub(in crate::decode::jq) fn without(self, paths: &[&[Self]]) -> JqResult {
        Ok(self.remove_paths(paths.to_vec())?.into())
    }

    /// Like [`without`](Self::without), but returns `None` if a path is empty, and so removes the
    /// whole value.
    fn remove_paths(self, paths: Vec<&[Self]>) -> JqResult<Option<Self>> {
        if paths.iter().any(|path| path.is_empty()) {
            return Ok(None);
        }
        let length = match &self {
            Self::Array(array) if !paths.is_empty() => array.items.len(),
            Self::Object(object) if !paths.is_empty() => object.items.len(),
            Self::Null => return Ok(Some(self)),
            _ if paths.is_empty() => return Ok(Some(self)),
            _ => return Err(JqError::index(self, paths[0][0].clone())),
        };
        // For each member or element, the rest of each path that goes through it.
        let mut inner = vec![Vec::new(); length];
        for path in paths {
            let positions = match (&self, &path[0]) {
                (Self::Object(object), step) => {
                    object.items.get_index_of(step.try_str()?).map(|at| at..at + 1)
                }
                (_, Self::Number(number)) => position(number, length).map(|at| at..at + 1),
                (_, step) => match step.as_bounds() {
                    Some(bounds) if path.len() == 1 => Some(slice(bounds, length)?),
                    _ => return Err(JqError::index(self, step.clone())),
                },
            };
            for subpaths in positions.and_then(|it| inner.get_mut(it)).unwrap_or_default() {
                subpaths.push(&path[1..]);
            }
        }
        let is_array = matches!(self, Self::Array(_));
        let mut kept = Vec::new();
        for (item, subpaths) in self.key_values().zip(inner) {
            let (key, value) = item?;
            kept.extend(value.remove_paths(subpaths)?.map(|value| (key, value)));
        }
        if is_array {
            return Ok(Some(kept.into_iter().map(|(_, value)| value).collect()));
        }
        Self::from_map(kept).map(Some)
    }
}

/// Replaces a member by what `update` returns for it, or removes the member if that is `None`.
fn update_member<'a>(
    object: &mut Container<Map>,
    name: &str,
    update: impl Fn(Value) -> Result<Option<Value>, Exn<'a, Value>>,
) -> Result<(), Exn<'a, Value>> {
    let old = object.items.get_mut(name).map(take);
    if let Some(value) = update(old.into())? {
        object.levels = object.levels.max(value.levels());
        object.items.insert(name.into(), value);
    } else {
        object.items.shift_remove(name);
    }
    Ok(())
}

/// Replaces an element by what `update` returns for it, or removes the element if that is `None`.
/// An array that is too short is padded with nulls.
fn update_element<'a>(
    array: &mut Container<Vec<Value>>,
    index: &Number,
    update: impl Fn(Value) -> Result<Option<Value>, Exn<'a, Value>>,
) -> Result<(), Exn<'a, Value>> {
    let length = array.items.len();
    let at = position(index, length)
        .ok_or_else(|| JqError::str(format_args!("index {index} is out of bounds")))?;
    match update(array.items.get_mut(at).map(take).into())? {
        Some(_) if at >= MAX_ELEMENTS => return Err(JqError::from(Limit::Size).into()),
        Some(value) => {
            array.levels = array.levels.max(value.levels());
            array.items.resize(length.max(at + 1), Value::Null);
            array.items[at] = value;
        }
        None if at < length => _ = array.items.remove(at),
        None => {}
    }
    Ok(())
}

/// The position that an index stands for. A negative index counts from the end. Returns `None` for
/// NaN, or a position before the start.
fn position(index: &Number, length: usize) -> Option<usize> {
    if index.is_nan() {
        return None;
    }
    let index = index.as_float() as isize;
    if index < 0 { length.checked_add_signed(index) } else { Some(index as usize) }
}

/// The positions that a slice's bounds stand for, clamped to `length`.
fn slice(bounds: Bounds<&Value>, length: usize) -> JqResult<Range<usize>> {
    let position = |bound: Option<&Value>, default: usize| match bound {
        None | Some(Value::Null) => Ok(default as f64),
        Some(Value::Number(number)) => {
            let position = number.as_float();
            Ok(if position < 0.0 { position + length as f64 } else { position })
        }
        Some(other) => Err(JqError::typ(other.clone(), "number")),
    };
    let start = length.min(position(bounds.start, 0)? as usize);
    Ok(start..(position(bounds.end, length)?.ceil() as usize).clamp(start, length))
}
