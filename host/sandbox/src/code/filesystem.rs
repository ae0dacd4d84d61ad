//! `wasi:filesystem` over the scratch tree and the folder of packages. No time, order or number in
//! it comes from the machine.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Datetime, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType,
    DirectoryEntry, DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult, InputStream, OutputStream, Pollable,
    StreamError, StreamResult,
};

use super::guest::GuestState;
use super::packages::{MOUNT, Packages};
use super::scratch::{Content, join};
use crate::meter::{FUEL_PER_BYTE, FUEL_PER_ENTRY, FUEL_PER_LOOKUP, FuelMeter};

type Fd = Resource<Descriptor>;
type Listing = std::vec::IntoIter<(String, bool)>;

pub(super) fn add_to_linker(linker: &mut Linker<GuestState>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// What a descriptor stands for. The table holds these where wasmtime's own would hold real files.
#[derive(Clone)]
struct Opened {
    path: String,
    /// Absent for a folder.
    content: Option<Arc<Content>>,
    flags: DescriptorFlags,
}

/// The same handle, for the type that the table really holds under it.
fn cast<A: 'static, B: 'static>(handle: &Resource<A>) -> Resource<B> {
    Resource::new_own(handle.rep())
}

fn kind(is_folder: bool) -> DescriptorType {
    if is_folder { DescriptorType::Directory } else { DescriptorType::RegularFile }
}

fn stat(is_folder: bool, size: u64) -> DescriptorStat {
    // `zipfile` refuses a time before 1980.
    let time = Some(Datetime { seconds: crate::wasi::EPOCH, nanoseconds: 0 });
    DescriptorStat {
        type_: kind(is_folder),
        link_count: 1,
        size,
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

fn identity(path: &str) -> MetadataHashValue {
    MetadataHashValue { lower: roundpen_core::seed::derive(0, path, &[]), upper: 0 }
}

impl GuestState {
    fn opened(&self, fd: &Fd) -> FsResult<&Opened> {
        Ok(self.table.get(&cast(fd))?)
    }

    fn path(&self, fd: &Fd, path: &str) -> FsResult<String> {
        self.fuel.charge(FUEL_PER_LOOKUP + path.len() as u64);
        join(&self.opened(fd)?.path, path)
    }

    fn writable_path(&self, fd: &Fd, path: &str) -> FsResult<String> {
        let path = self.path(fd, path)?;
        if self.in_packages(&path).is_some() { Err(ErrorCode::ReadOnly.into()) } else { Ok(path) }
    }

    fn in_packages<'a>(&'a self, path: &'a str) -> Option<(&'a Packages, &'a str)> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        self.own
            .runner
            .packages
            .as_ref()
            .filter(|_| first == MOUNT)
            .map(|packages| (packages, rest))
    }

    fn cursor(&self, fd: &Fd, needs: DescriptorFlags, offset: Option<u64>) -> FsResult<Cursor> {
        let opened = self.opened(fd)?;
        let content = opened.content.clone().ok_or(ErrorCode::IsDirectory)?;
        if opened.flags.contains(needs) {
            Ok(Cursor { content, offset, fuel: self.fuel.clone() })
        } else {
            Err(ErrorCode::BadDescriptor.into())
        }
    }

    fn open_content(
        &mut self,
        path: &str,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Option<Arc<Content>>> {
        if let Some((packages, path)) = self.in_packages(path) {
            if flags.contains(DescriptorFlags::WRITE)
                || how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            {
                return Err(ErrorCode::ReadOnly.into());
            }
            let (_, size) = packages.stat(path).ok_or(ErrorCode::NoEntry)?;
            self.fuel.charge(size * FUEL_PER_BYTE);
            return packages.read(path).map(|bytes| self.own.scratch.content(&bytes)).transpose();
        }
        let scratch = &mut self.own.scratch;
        if how.contains(OpenFlags::CREATE)
            && (how.contains(OpenFlags::EXCLUSIVE) || scratch.get(path).is_err())
        {
            scratch.create(path.into(), Some(scratch.content(&[])?))?;
        }
        scratch.get(path)
    }
}

impl preopens::Host for GuestState {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let root = Opened {
            path: String::new(),
            content: None,
            flags: DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        };
        Ok(vec![(cast(&self.table.push(root)?), "/".into())])
    }
}

impl types::Host for GuestState {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        _: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(None)
    }
}

/// Methods that have the same answer for every descriptor.
macro_rules! answer {
    ($($name:ident($($parameter:ty),*) -> $result:ty = $answer:expr;)*) => {$(
        async fn $name(&mut self, _: Fd, $(_: $parameter),*) -> FsResult<$result> {
            $answer
        }
    )*};
}

impl types::HostDescriptor for GuestState {
    answer! {
        advise(u64, u64, Advice) -> () = Ok(());
        sync() -> () = Ok(());
        sync_data() -> () = Ok(());
        set_times(NewTimestamp, NewTimestamp) -> () = Ok(());
        set_times_at(PathFlags, String, NewTimestamp, NewTimestamp) -> () = Ok(());
        link_at(PathFlags, String, Fd, String) -> () = Err(ErrorCode::Unsupported.into());
        symlink_at(String, String) -> () = Err(ErrorCode::Unsupported.into());
        readlink_at(String) -> String = Err(ErrorCode::Invalid.into());
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let path = self.path(&fd, &path)?;
        let content = self.open_content(&path, how, flags)?;
        match &content {
            Some(_) if how.contains(OpenFlags::DIRECTORY) => {
                return Err(ErrorCode::NotDirectory.into());
            }
            Some(content) if how.contains(OpenFlags::TRUNCATE) => {
                _ = content.resize(0).map_err(FsError::trap)?
            }
            None if flags.contains(DescriptorFlags::WRITE) => {
                return Err(ErrorCode::IsDirectory.into());
            }
            _ => {}
        }
        Ok(cast(&self.table.push(Opened { path, content, flags }).map_err(FsError::trap)?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        Ok(self.table.delete::<Opened>(cast(&fd)).map(drop)?)
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.opened(&fd)?.flags)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(kind(self.opened(&fd)?.content.is_none()))
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let content = self.opened(&fd)?.content.as_ref();
        Ok(stat(content.is_none(), content.map_or(0, |content| content.len() as u64)))
    }

    async fn stat_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let path = self.path(&fd, &path)?;
        let (is_folder, size) = match self.in_packages(&path) {
            Some((packages, path)) => packages.stat(path).ok_or(ErrorCode::NoEntry)?,
            None => self
                .own
                .scratch
                .get(&path)?
                .map_or((true, 0), |content| (false, content.len() as u64)),
        };
        Ok(stat(is_folder, size))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.opened(&fd)?.path))
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.path(&fd, &path)?))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.opened(&a)?.path == self.opened(&b)?.path)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let content = self.cursor(&fd, DescriptorFlags::WRITE, None)?.content;
        self.fuel.charge(content.resize(size).map_err(FsError::trap)? as u64 * FUEL_PER_BYTE);
        Ok(())
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = self.cursor(&fd, DescriptorFlags::READ, Some(offset))?.take(length);
        let at_end = (bytes.len() as u64) < length;
        Ok((bytes, at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.cursor(&fd, DescriptorFlags::WRITE, Some(offset))?
            .put(&bytes)
            .map_err(FsError::trap)?;
        Ok(bytes.len() as u64)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream = Box::new(self.cursor(&fd, DescriptorFlags::READ, Some(offset))?);
        self.table.push(stream as DynInputStream).map_err(FsError::trap)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let stream = Box::new(self.cursor(&fd, DescriptorFlags::WRITE, Some(offset))?);
        self.table.push(stream as DynOutputStream).map_err(FsError::trap)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        let stream = Box::new(self.cursor(&fd, DescriptorFlags::WRITE, None)?);
        self.table.push(stream as DynOutputStream).map_err(FsError::trap)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let path = self.path(&fd, "")?;
        let names = match self.in_packages(&path) {
            Some((packages, path)) => packages.list(path),
            None => self.own.scratch.list(&path),
        };
        self.fuel.charge((names.len() + self.own.scratch.count()) as u64 * FUEL_PER_ENTRY);
        // A listing lives outside the instance, and thousands could be held open.
        self.memory
            .take(names.iter().map(|(name, _)| name.len() + size_of::<(String, bool)>()).sum())
            .map_err(FsError::trap)?;
        Ok(cast(&self.table.push::<Listing>(names.into_iter()).map_err(FsError::trap)?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.writable_path(&fd, &path)?;
        self.own.scratch.create(path, None)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.writable_path(&fd, &path)?;
        self.own.scratch.remove(&path, true)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.writable_path(&fd, &path)?;
        self.own.scratch.remove(&path, false)
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let (from, to) = (self.writable_path(&fd, &from)?, self.writable_path(&to_fd, &to)?);
        self.fuel.charge(self.own.scratch.count() as u64 * FUEL_PER_ENTRY);
        self.own.scratch.rename(&from, &to)
    }
}

impl types::HostDirectoryEntryStream for GuestState {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let entry = self.table.get_mut::<Listing>(&cast(&stream))?.next();
        Ok(entry.map(|(name, is_folder)| DirectoryEntry { type_: kind(is_folder), name }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        Ok(self.table.delete::<Listing>(cast(&stream)).map(drop)?)
    }
}

/// An offset in a file, or its end.
struct Cursor {
    content: Arc<Content>,
    offset: Option<u64>,
    fuel: FuelMeter,
}

impl Cursor {
    fn take(&mut self, most: u64) -> Vec<u8> {
        let bytes = self.content.read(self.offset.unwrap_or_default(), most);
        self.advance(bytes.len(), bytes.len());
        bytes
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), crate::Limit> {
        let touched =
            self.content.write(self.offset.unwrap_or(self.content.len() as u64), bytes)?;
        self.advance(bytes.len(), touched);
        Ok(())
    }

    fn advance(&mut self, by: usize, touched: usize) {
        self.offset = self.offset.map(|offset| offset + by as u64);
        self.fuel.charge(touched as u64 * FUEL_PER_BYTE);
    }
}

impl InputStream for Cursor {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.take(size as u64);
        if bytes.is_empty() && size > 0 { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

impl OutputStream for Cursor {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.put(&bytes).map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for Cursor {
    async fn ready(&mut self) {}
}
