//! Others' packages and runtimes, which are downloaded at first use.

/// One file, pinned by its digest.
pub struct Pinned {
    /// As its registry knows it.
    pub name: &'static str,
    /// Its release.
    pub version: &'static str,
    /// An SPDX expression.
    pub licence: &'static str,
    /// Where its makers publish it.
    pub url: &'static str,
    /// In hexadecimal.
    pub sha256: &'static str,
}

impl Pinned {
    /// Everything that may be downloaded.
    pub const ALL: &[Self] =
        &[INICONFIG, NUMPY, PACKAGING, PLUGGY, PYGMENTS, PYTEST, SORTEDCONTAINERS];

    /// The last part of its URL.
    pub fn file_name(&self) -> &'static str {
        self.url.rsplit('/').next().unwrap_or_default()
    }
}

pub(crate) const INICONFIG: Pinned = Pinned {
    name: "iniconfig",
    version: "2.3.1",
    licence: "MIT",
    url: "https://files.pythonhosted.org/packages/56/43/4ca9e49d27a1fcf6bece6f6aec0ea46bb9112489b93d4b688fb415457bdb/iniconfig-2.3.1-py3-none-any.whl",
    sha256: "9121e2c1fdb355232495be3194c8dfe87ccc2d5dee45947b78e68f499790d7a7",
};

pub(crate) const NUMPY: Pinned = Pinned {
    name: "numpy",
    version: "2.6.0",
    licence: "BSD-3-Clause AND 0BSD AND MIT AND CC0-1.0",
    url: "https://files.pythonhosted.org/packages/03/bb/0b255999cbec85fd50dbfcbc231f2a4c2ad074e5684621e172ecb3740c42/numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl",
    sha256: "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
};

pub(crate) const PACKAGING: Pinned = Pinned {
    name: "packaging",
    version: "26.4",
    licence: "Apache-2.0 OR BSD-2-Clause",
    url: "https://files.pythonhosted.org/packages/ba/7b/5504f91c9c2733f693d7759e50ede5d27119d4da7e5836c46d3b5ff81d56/packaging-26.4-py3-none-any.whl",
    sha256: "81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",
};

pub(crate) const PLUGGY: Pinned = Pinned {
    name: "pluggy",
    version: "1.7.0",
    licence: "MIT",
    url: "https://files.pythonhosted.org/packages/40/9e/2b38731e0fc536806f16490e1a12d7f0dc2a1235aa8cc07bcc75416a7daa/pluggy-1.7.0-py3-none-any.whl",
    sha256: "7dd7b0d8832ba3cb632c306926ded123429211b83641b35dc5c41ad2d34f9bec",
};

pub(crate) const PYGMENTS: Pinned = Pinned {
    name: "pygments",
    version: "2.21.1",
    licence: "BSD-2-Clause",
    url: "https://files.pythonhosted.org/packages/1e/69/7571ad1e4f4bc84a53d917d18e4cf0b75c2c71b2ee5baeb44637a91c47f6/pygments-2.21.1-py3-none-any.whl",
    sha256: "25abec17e464ad42ce80606a0f2f9d9097c59868e168ec41f28620c1d74f15e6",
};

pub(crate) const PYTEST: Pinned = Pinned {
    name: "pytest",
    version: "9.2.0",
    licence: "MIT",
    url: "https://files.pythonhosted.org/packages/51/39/1f5d8c8877a0fa327db959c19341d4be61660de1ab6b7391f9eb805bcd67/pytest-9.2.0-py3-none-any.whl",
    sha256: "07acdcf88ec174f907dc01af70bf52d49b014bbab03faeeade31c96b18c2e588",
};

pub(crate) const SORTEDCONTAINERS: Pinned = Pinned {
    name: "sortedcontainers",
    version: "2.4.0",
    licence: "Apache-2.0",
    url: "https://files.pythonhosted.org/packages/32/46/9cb0e58b2deb7f82b84065f37f3bffeb12413f947f9388e4cac22c4621ce/sortedcontainers-2.4.0-py2.py3-none-any.whl",
    sha256: "a163dcaede0f1c021485e957a39245190e74249897e2ae4b2aa38595db237ee0",
};
