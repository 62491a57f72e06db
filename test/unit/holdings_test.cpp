#include "allocator/ledger/holdings.hpp"

#include <random>

#include "allocator/base/address_table.hpp"
#include "test/catch.hpp"

namespace cudapool::test {
namespace {

TEST_CASE("an address table agrees with a map") {
  std::mt19937_64 random{1};
  AddressTable<int> table;
  std::map<Address, int> model;
  for (int step = 0; step < 50'000; ++step) {
    const Address address{512 * (1 + random() % (1 + step / 20))};
    if (random() % 2 == 0) {
      REQUIRE(table.add(address, step) == model.emplace(address, step).second);
    } else {
      const auto expected = model.extract(address);
      REQUIRE(table.take(address).value_or(-1) == (expected ? expected.mapped() : -1));
    }
  }
  table.for_each(
      [&](Address address, int value) { CHECK(model.extract(address).mapped() == value); });
  CHECK(model.empty());
}

TEST_CASE("an entry that is put back is as it was, and each has a serial of its own") {
  Holdings holdings;
  REQUIRE(holdings.add(Address{4096}, {{.requested = 100}}));
  REQUIRE(holdings.add(Address{8192}, {{.requested = 200}}));
  holdings.set_tag(Address{4096}, Tag{7});
  holdings.put_back(holdings.take(Address{4096}));

  const Holdings::Taken first = holdings.take(Address{4096});
  const Holdings::Taken second = holdings.take(Address{8192});
  REQUIRE((first && second));
  CHECK(first.mapped().record.requested == 100);
  CHECK(first.mapped().record.tag == Tag{7});
  CHECK(first.mapped().record.serial != second.mapped().record.serial);
  CHECK(holdings.take(Address{4096}).empty());
}

TEST_CASE("a range takes the entries that have a byte in it, and no neighbour") {
  Holdings holdings;
  REQUIRE(holdings.add(Address{4096}, {{.requested = 100}}));
  CHECK(holdings.take_one_in(Address{4000}, 96).empty());
  CHECK(holdings.take_one_in(Address{4196}, 50).empty());
  CHECK_FALSE(holdings.take_one_in(Address{4195}, 1).empty());
}

}  // namespace
}  // namespace cudapool::test
