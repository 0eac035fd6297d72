// What a server offers beside judging, as a plain gRPC client sees it.
#include "server/service/server.h"

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "common/random_id.h"
#include "common/tls/authority.h"
#include "gmock/gmock.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "gtest/gtest.h"
#include "proto/opjudge/v1/service.grpc.pb.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

class ServerTest : public testing::Test {
 protected:
  ServerTest() {
    const std::string folder = testing::TempDir() + "/" + RandomId();
    EXPECT_EQ(InitTlsFolder(folder, {"127.0.0.1"}), absl::OkStatus());
    gate_ = Gate::Open({.folder = folder}).value();
    const Server::Options options{
        .pool = {.program = "server/service/test_util/fake_worker", .workers = 1}};
    server_ = Server::Listen(options, *sink_, "127.0.0.1:0", *gate_).value();
    const TlsIdentity client = LoadTlsIdentity(folder, TlsRole::kClient).value();
    channel_ = grpc::CreateChannel(
        absl::StrCat("127.0.0.1:", server_->port()),
        grpc::SslCredentials({client.authority, client.key, client.certificate}));
  }

  // The first answer of a method whose schema the library does not ship. Both are encoded.
  std::string Ask(const char* path, std::string_view encoded) {
    using Message = google::protobuf::BoolValue;
    Message message;
    EXPECT_TRUE(message.ParseFromString(encoded));
    grpc::ClientContext context;
    const std::unique_ptr<grpc::ClientReaderWriter<Message, Message>> rpc(
        grpc::internal::ClientReaderWriterFactory<Message, Message>::Create(
            channel_.get(), {path, grpc::internal::RpcMethod::BIDI_STREAMING}, &context));
    rpc->WriteLast(message, {});
    return rpc->Read(&message) ? message.SerializeAsString() : "no answer";
  }

  // Why a stream for this run is refused. Empty if it is not.
  std::string Join(const std::string& run) {
    const auto stub = v1::JudgeService::NewStub(channel_);
    grpc::ClientContext context;
    const auto rpc = stub->Judge(&context);
    v1::JudgeRequest request;
    request.mutable_hello()->set_run(run);
    request.mutable_hello()->set_client("ab");
    rpc->WriteLast(request, {});
    v1::JudgeResponse response;
    const bool welcomed = rpc->Read(&response);
    const grpc::Status status = rpc->Finish();
    EXPECT_EQ(welcomed, status.ok());
    return status.error_message();
  }

  const std::unique_ptr<Sink> sink_ = OpenSqliteSink("", SinkAccess::kWrite).value();
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(ServerTest, AnswersHealthChecks) {
  constexpr std::string_view kServing = "\x08\x01";
  EXPECT_EQ(Ask("/grpc.health.v1.Health/Check", ""), kServing);
  EXPECT_EQ(Ask("/grpc.health.v1.Health/Check", "\x0a\x17opjudge.v1.JudgeService"), kServing);
}

TEST_F(ServerTest, ListsItsServiceThroughReflection) {
  constexpr std::string_view kListServices = "\x3a\x01*";
  EXPECT_THAT(Ask("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", kListServices),
              HasSubstr("opjudge.v1.JudgeService"));
}

TEST_F(ServerTest, AnotherOwnersRunLooksLikeNone) {
  const auto stub = v1::JudgeService::NewStub(channel_);
  const auto read = [&] {
    grpc::ClientContext context;
    v1::ReadRunRequest request;
    request.set_owner("other");
    request.set_name("run");
    const auto reader = stub->ReadRun(&context, request);
    v1::ReadRunResponse response;
    EXPECT_FALSE(reader->Read(&response));
    return reader->Finish().error_message();
  };
  const auto answers = [&] { return absl::StrCat(read(), Join("run"), Join("other/run")); };
  const std::string absent = answers();
  ASSERT_TRUE(sink_->OpenClient(*sink_->OpenRun({.owner = "other", .name = "run"}), {"ab"}).ok());
  EXPECT_EQ(answers(), absent);
  EXPECT_THAT(absent, HasSubstr("no run 'run'"));
}

TEST_F(ServerTest, AStreamJoinsOnlyTheRunOfItsVeryName) {
  ASSERT_TRUE(sink_->OpenRun({.owner = "opjudge client", .name = "run"}).ok());
  EXPECT_EQ(Join("run"), "");
  EXPECT_THAT(Join("opjudge client/run"), HasSubstr("no run"));
}

}  // namespace
}  // namespace opjudge
