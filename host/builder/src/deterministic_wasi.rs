//! A deterministic WASI for building snapshots.
//!
//! A directory's order or a timestamp's size would change the layout of Python's heap, and with it
//! the fuel of every program. The order of sets depends on the random numbers drawn at startup.

use std::sync::{Arc, Mutex};

use componentize_py::Ctx;
use rand::RngExt;
use roundpen_core::Locked;
use wasmtime::Result;
use wasmtime::component::{HasData, Linker, Resource};
use wasmtime_wasi::filesystem::{WasiFilesystemCtxView, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

type Fd = Resource<Descriptor>;
type Listing = std::vec::IntoIter<DirectoryEntry>;

pub(crate) fn add_to_linker(linker: &mut Linker<Ctx>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    types::add_to_linker::<_, DeterministicFs<'static>>(linker, |context| {
        DeterministicFs(context.filesystem())
    })?;

    let for_numbers = Arc::new(Mutex::new(roundpen_core::seed::generator(0)));
    let for_bytes = for_numbers.clone();
    let mut random = linker.instance("wasi:random/random@0.2.12")?;
    random.func_wrap("get-random-u64", move |_, ()| Ok((for_numbers.locked().random::<u64>(),)))?;
    random.func_wrap("get-random-bytes", move |_, (count,): (u64,)| {
        let mut generator = for_bytes.locked();
        Ok(((0..count).map(|_| generator.random()).collect::<Vec<u8>>(),))
    })
}

/// The real files, with sorted listings, and with no times or inode numbers.
struct DeterministicFs<'a>(WasiFilesystemCtxView<'a>);

impl HasData for DeterministicFs<'static> {
    type Data<'a> = DeterministicFs<'a>;
}

fn without_timestamps(stat: DescriptorStat) -> DescriptorStat {
    DescriptorStat {
        size: if stat.type_ == DescriptorType::Directory { 0 } else { stat.size },
        link_count: 1,
        data_access_timestamp: None,
        data_modification_timestamp: None,
        status_change_timestamp: None,
        ..stat
    }
}

impl types::Host for DeterministicFs<'_> {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        self.0.convert_error_code(error)
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> Result<Option<ErrorCode>> {
        self.0.filesystem_error_code(error)
    }
}

macro_rules! delegate {
    ($($name:ident($($parameter:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, fd: Fd, $($parameter: $kind),*) -> $result {
            self.0.$name(fd, $($parameter),*).await
        }
    )*};
}

impl HostDescriptor for DeterministicFs<'_> {
    delegate! {
        advise(offset: u64, length: u64, advice: Advice) -> FsResult<()>;
        create_directory_at(path: String) -> FsResult<()>;
        get_flags() -> FsResult<DescriptorFlags>;
        get_type() -> FsResult<DescriptorType>;
        is_same_object(other: Fd) -> Result<bool>;
        link_at(flags: PathFlags, from: String, to_fd: Fd, to: String) -> FsResult<()>;
        open_at(path_flags: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags) -> FsResult<Fd>;
        read(length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)>;
        readlink_at(path: String) -> FsResult<String>;
        remove_directory_at(path: String) -> FsResult<()>;
        rename_at(from: String, to_fd: Fd, to: String) -> FsResult<()>;
        set_size(size: u64) -> FsResult<()>;
        set_times(access: NewTimestamp, change: NewTimestamp) -> FsResult<()>;
        set_times_at(flags: PathFlags, path: String, access: NewTimestamp, change: NewTimestamp) -> FsResult<()>;
        symlink_at(from: String, to: String) -> FsResult<()>;
        sync() -> FsResult<()>;
        sync_data() -> FsResult<()>;
        unlink_file_at(path: String) -> FsResult<()>;
        write(bytes: Vec<u8>, offset: u64) -> FsResult<u64>;
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.0.stat(fd).await.map(without_timestamps)
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        self.0.stat_at(fd, flags, path).await.map(without_timestamps)
    }

    async fn metadata_hash(&mut self, _: Fd) -> FsResult<MetadataHashValue> {
        Ok(MetadataHashValue { lower: 1, upper: 0 })
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        _: String,
    ) -> FsResult<MetadataHashValue> {
        self.metadata_hash(fd).await
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let stream = self.0.read_directory(fd).await?;
        let mut entries = Vec::new();
        while let Some(entry) =
            self.0.read_directory_entry(Resource::new_borrow(stream.rep())).await?
        {
            entries.push(entry);
        }
        self.0.table.delete(stream)?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Resource::new_own(self.0.table.push::<Listing>(entries.into_iter())?.rep()))
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.0.read_via_stream(fd, offset)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.0.write_via_stream(fd, offset)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.0.append_via_stream(fd)
    }

    fn drop(&mut self, fd: Fd) -> Result<()> {
        HostDescriptor::drop(&mut self.0, fd)
    }
}

impl HostDirectoryEntryStream for DeterministicFs<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        Ok(self.0.table.get_mut(&Resource::<Listing>::new_borrow(stream.rep()))?.next())
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> Result<()> {
        Ok(self.0.table.delete(Resource::<Listing>::new_own(stream.rep())).map(drop)?)
    }
}
