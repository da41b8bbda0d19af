import java.net.*;

/** Connects to its own listener, and then to a port that it must not reach. */
public class Own {
    public static void main(String[] args) throws Exception {
        ServerSocket server = new ServerSocket(0);
        new Socket("localhost", server.getLocalPort()).getOutputStream().write('k');
        System.out.println((char) server.accept().getInputStream().read());
        try {
            new Socket("127.0.0.1", Integer.parseInt(args[0])).close();
        } catch (SocketException e) {
            System.out.println(e.getMessage());
        }
    }
}
