import multiprocessing


def square(n):
    return n * n


def asynchronous():
    import asyncio

    async def serve(reader, writer):
        writer.write(await reader.readline())

    async def main():
        assert await asyncio.to_thread(square, 3) == 9
        await asyncio.start_unix_server(serve, "socket")
        reader, writer = await asyncio.open_unix_connection("socket")
        writer.write(b"echo\n")
        assert await reader.readline() == b"echo\n"
        child = await asyncio.create_subprocess_exec("sleep", "99", start_new_session=True)
        child.terminate()
        assert await child.wait() == -15

    asyncio.run(main())


def shared():
    from multiprocessing.shared_memory import SharedMemory

    first = SharedMemory(create=True, size=1)
    first.buf[0] = 7
    again = SharedMemory(first.name)
    assert again.buf[0] == 7 and multiprocessing.Value("i", 5).value == 5
    first.unlink()


if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(square, [2, 3]) == [4, 9]
    shared()
    asynchronous()
    print("done")
